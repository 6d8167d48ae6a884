"""Why a cell failed: the ops, their layers and lines, and a small reproducer."""
