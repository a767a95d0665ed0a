"""Build, measure and publish the models. Run `python -m train --help`."""
