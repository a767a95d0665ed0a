"""Start the web server. Equivalent to `cxr-demo serve`."""

import sys

from cxr_demo.cli import main

if __name__ == "__main__":
    raise SystemExit(main(["serve", *sys.argv[1:]]))
