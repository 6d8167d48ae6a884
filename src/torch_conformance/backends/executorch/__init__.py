"""ExecuTorch: with XNNPACK, with Arm's TOSA backend, and with Ethos-U."""
