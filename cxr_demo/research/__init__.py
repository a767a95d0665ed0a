"""The models as plain PyTorch modules, for notebooks and experiments."""
