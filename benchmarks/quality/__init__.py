"""Sections that measure how often answers are right. All need --data."""
