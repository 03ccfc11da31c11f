"""The processors that a benchmark runs on."""

import ctypes
import os
import re
from pathlib import Path

import poolkit


def prepare_process(threads: int = 1) -> None:
    """A processor for each thread, and an allocator that spares every contender page faults.

    The peers ask poolkit how many threads to use.
    """
    processors = sorted(os.sched_getaffinity(0))
    if threads > len(processors):
        raise SystemExit(f"{threads} threads were asked for, but only {len(processors)} can run")
    os.environ["OMP_NUM_THREADS"] = str(threads)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")  # Or its notes land between a table's rows.
    # Or ONNX Runtime reports to Microsoft and writes an identifier to the user's home.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.sched_setaffinity(0, processors[-threads:])
    poolkit.set_num_threads(threads)
    m_trim_threshold, m_mmap_max, m_arena_max = -1, -4, -8
    mallopt = ctypes.CDLL(None).mallopt
    for option, value in ((m_trim_threshold, 2**31 - 1), (m_mmap_max, 0), (m_arena_max, 1)):
        mallopt(option, value)


def cores() -> str:
    count = poolkit.get_num_threads()
    return "one core" if count == 1 else f"{count} cores"


def processor_name() -> str:
    match = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return match[1] if match else "an unknown processor"
