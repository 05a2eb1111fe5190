"""A task file: its manifest, its tensors and its head."""
