"""Runs task files on one shared backbone."""
