"""The CPU's runner, and the graphs that it is exported to."""
