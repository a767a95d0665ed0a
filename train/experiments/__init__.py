"""Experiments that are built on the training engine."""
