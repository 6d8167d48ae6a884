"""What the torch-mlir backends share: import, lowering, and the two ways to execute the result."""
