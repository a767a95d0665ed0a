"""The `cxr-demo` command."""

from cxr_demo.cli.parser import main

__all__ = ["main"]
