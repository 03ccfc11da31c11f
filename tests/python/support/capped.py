"""Python in a process of its own, which can map only 1 GB."""

import contextlib
import inspect
import os
import re
import subprocess
import sys
import time
from pathlib import Path

_KILOBYTES = 2**20
# Each thread maps a stack and an arena, so the cap would otherwise depend on the machine's size.
_FEW_THREADS = {"OPENBLAS_NUM_THREADS": "1", "POOLKIT_NUM_THREADS": "2", "MALLOC_ARENA_MAX": "2"}


def python(*arguments, timeout=120):
    """The finished process. It can import the modules beside this one."""
    paths = filter(None, [os.environ.get("PYTHONPATH"), str(Path(__file__).parent)])
    return subprocess.run(
        ["sh", "-c", f'ulimit -v {_KILOBYTES} && exec "$@"', "sh", sys.executable, *arguments],
        env={**os.environ, **_FEW_THREADS, "PYTHONPATH": os.pathsep.join(paths)},
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )


def check(function):
    """Calls a module's function in such a process, which must print no warning or traceback."""
    path = inspect.getfile(function)
    done = python("-c", f"import runpy; runpy.run_path({path!r})[{function.__name__!r}]()")
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    print(done.stdout, end="")


def peak_kilobytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


@contextlib.contextmanager
def at_once(label):
    """What is inside may take a second of the processor, and raise the peak memory by 50 MB."""
    seconds, peak = time.process_time(), peak_kilobytes()
    yield
    assert time.process_time() - seconds < 1, f"{label} took long"
    assert peak_kilobytes() - peak < 50_000, f"{label} took much memory"
