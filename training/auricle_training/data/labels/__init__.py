"""Labels that no table gives: those in paths, and background."""
