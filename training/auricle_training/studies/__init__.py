"""The first paper's comparisons, on any data that `train` reads."""
