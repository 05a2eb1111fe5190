"""The HTTP client. It loads no numpy or torch."""
