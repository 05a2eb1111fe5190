"""What hostile sizes and damaged files do to a server."""
