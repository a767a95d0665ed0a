"""Manifests, importers and the PyTorch data pipeline."""
