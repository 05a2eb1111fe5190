"""Any audio or video file -> mono samples, each at the time that a player gives it."""

from auricle.audio.decode.recording import MAX_DURATION_S, Piped, Recording

__all__ = ["MAX_DURATION_S", "Piped", "Recording"]
