"""The ways of fitting an encoder and a head."""
