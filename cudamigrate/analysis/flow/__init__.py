"""Follow values through a whole project: one graph of cells, filled to a fixed point."""
