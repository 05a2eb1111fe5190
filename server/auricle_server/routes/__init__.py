"""The routes. Each parses, calls `Local` and shapes the reply."""
