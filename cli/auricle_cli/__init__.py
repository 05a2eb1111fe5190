"""The `auricle` command."""
