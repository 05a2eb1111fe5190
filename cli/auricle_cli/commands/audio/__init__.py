"""The commands that take audio, and what only they share."""
