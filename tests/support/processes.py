"""Run subprocesses, and wait for their effects."""

import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run_python(*arguments, env=None, cwd=ROOT):
    """Return the completed process, with its output as text. `env` extends the environment."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, env=os.environ | (env or {}), cwd=cwd, capture_output=True, text=True
    )


def wait_until(condition, timeout_seconds=30):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"The condition was false for {timeout_seconds} s."
        time.sleep(0.02)
