"""The server's metrics and log. Nothing here leaves the machine."""
