"""The training loop, checkpoints, validation and calibration."""
