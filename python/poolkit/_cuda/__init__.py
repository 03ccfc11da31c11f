"""CUDA tensors: who owns them, and in which stream order ops use them."""
