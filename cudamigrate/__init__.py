"""Turn a CPU-only PyTorch project into one that runs on a GPU, and check that it computes the same thing."""

__version__ = "0.1.0"
