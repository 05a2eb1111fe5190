"""The plain table that holds a review's decisions."""
