"""Clips -> spectrograms on disk, with a front end and a split that suit them."""
