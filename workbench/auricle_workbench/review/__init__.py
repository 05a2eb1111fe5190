"""`auricle review`: a local page that turns one example and some decisions into a task."""
