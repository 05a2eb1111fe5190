"""Reads data sets as people keep them."""
