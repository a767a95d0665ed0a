"""Data augmentation and synthetic samples."""
