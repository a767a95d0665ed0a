"""Measures saved weights through the served path, and writes the results."""
