"""Bytes -> waveform -> windows -> log-mel. Training and serving both go through here."""
