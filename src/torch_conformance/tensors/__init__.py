"""What eager PyTorch computes, and whether a backend's outputs match it."""
