"""Tasks that are trained, measured and tuned by the command, on sounds laid over backgrounds."""
