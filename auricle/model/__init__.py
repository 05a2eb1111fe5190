"""The frozen transformer, its attention and its adapters, in plain PyTorch."""
