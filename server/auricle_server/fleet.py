"""What Ray Serve is pointed at: `serve run auricle_server.fleet:app`."""

from auricle_server.ray import app

__all__ = ["app"]
