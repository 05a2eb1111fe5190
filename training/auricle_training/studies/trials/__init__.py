"""One method on one data set: trained, measured and timed once, and kept on disk."""
