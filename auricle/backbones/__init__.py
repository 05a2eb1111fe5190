"""What the rest of auricle knows of each network. Importing this loads no torch."""
