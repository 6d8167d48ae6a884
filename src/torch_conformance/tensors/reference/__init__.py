"""What eager PyTorch computes, and whether that proves anything. Runs inside a worker."""
