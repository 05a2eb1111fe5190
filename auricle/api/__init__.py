"""What callers give and get, the same in process and over HTTP. It loads no numpy or torch."""
