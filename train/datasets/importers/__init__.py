"""Convert dataset layouts to manifest rows."""
