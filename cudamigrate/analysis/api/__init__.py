"""What PyTorch, NumPy and the other libraries do, as tables."""
