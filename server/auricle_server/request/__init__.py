"""What happens to a request before its work: parameters, admission and the upload."""
