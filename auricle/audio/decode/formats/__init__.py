"""What is read of a file by hand, where FFmpeg is wrong or slow."""
