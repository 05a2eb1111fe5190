"""A store and an engine together: which version answers, and the calls that use them."""
