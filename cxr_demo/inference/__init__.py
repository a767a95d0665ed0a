"""Inference backends, the input gate and postprocessing."""
