"""Turns labelled clips into a task file."""
