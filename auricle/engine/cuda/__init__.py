"""Runs graphs on an NVIDIA GPU, in PyTorch."""
