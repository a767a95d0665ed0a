"""Results and metrics as text, images, HTML and CSV."""
