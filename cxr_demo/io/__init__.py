"""Image decoding, input limits and file-system access."""
