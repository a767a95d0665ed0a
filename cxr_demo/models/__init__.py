"""Network definitions and weight files. Importing this package does not import torch."""
