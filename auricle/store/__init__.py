"""Task files, their versions and the live pointer."""
