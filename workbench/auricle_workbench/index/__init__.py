"""The embedded windows of some recordings, kept on disk."""

from auricle_workbench.index.index import Index

__all__ = ["Index"]
