"""Where a store's objects are kept: a folder, or S3."""
