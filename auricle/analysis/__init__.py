"""What can be asked of audio: its label, its events, its features."""
