"""From one example and hours of audio to a task: an index, search and review."""
