"""The page's templates, which may import the macros of `cxr_demo.reporting`."""

from pathlib import Path

from cxr_demo.reporting.html import create_environment

environment = create_environment(Path(__file__).with_name("templates"))
