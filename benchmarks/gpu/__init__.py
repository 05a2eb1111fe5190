"""Checks and times the CUDA runner, on random weights. It needs no network and no audio codec."""
