"""`cxr-demo serve` under the real `spaces` package, on a machine that has no GPU.

Only the transfer to a physical device is replaced: a worker keeps the CUDA emulation that `spaces`
installs in the server process. Scheduling, forking and pickling are unchanged.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import torch
from spaces.zero import torch as zero_torch
from spaces.zero import wrappers

from cxr_demo.cli import main


def forbid_in_server_process(function):
    server_pid = os.getpid()

    def call_in_worker(*args, **kwargs):
        assert os.getpid() != server_pid, f"{function.__name__} would initialize CUDA."
        return function(*args, **kwargs)

    return call_in_worker


if __name__ == "__main__":
    for name in ("pack", "unpatch", "init", "move"):
        setattr(zero_torch, name, lambda *args, **kwargs: 0)
    wrappers.ThreadPoolExecutor = partial(ThreadPoolExecutor, initializer=zero_torch.enter_mode)
    torch.autograd.backward = forbid_in_server_process(torch.autograd.backward)
    torch.autograd.grad = forbid_in_server_process(torch.autograd.grad)
    raise SystemExit(main(["serve", *sys.argv[1:]]))
