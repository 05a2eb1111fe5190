"""The audio viewer that the console and the review share: its tiles, its sound and its scripts."""
