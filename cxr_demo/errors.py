"""Errors that a user can correct. Each message names the cause and the remedy."""


class CxrError(Exception):
    """Shown to the user as one line, without a traceback."""


class ImageDecodeError(CxrError):
    """A file cannot be decoded as one image, or exceeds a limit."""


class WeightsError(CxrError):
    """Weights are missing, unreachable or do not match their config."""
