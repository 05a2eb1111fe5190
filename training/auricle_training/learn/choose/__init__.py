"""What a first head decides: the branches to run, and the negatives to learn from."""
