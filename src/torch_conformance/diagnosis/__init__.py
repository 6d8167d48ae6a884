"""Why a cell failed: the ops, their layers and lines, a small reproducer, and the way through."""
