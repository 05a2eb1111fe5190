"""How good a task is, as figures and as a report."""
