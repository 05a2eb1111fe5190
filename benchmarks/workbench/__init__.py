"""From one example to a task: search, review, and the speed of the index."""
