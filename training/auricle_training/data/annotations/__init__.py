"""Readers for the tools in which people annotate long recordings."""
