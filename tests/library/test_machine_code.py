"""What nvcc made of the kernels. faults.cu shows that each search finds what it looks for."""

import functools
import importlib.metadata
import os
import re
from collections import Counter
from pathlib import Path

import pytest

from binaries import BUILD, LIBRARY, output_of
from wide_accesses import WIDE_LOADS, WIDE_STORES

FAULTS = BUILD / "tests/library/libpoolkit_faults.a"

# An asynchronous copy to shared memory counts as a load.
WIDE_LOAD = r"\bLDG(STS)?\.E[\w.]*\.128\b"
WIDE_STORE = r"\bSTG\.E[\w.]*\.128\b"
FLOAT_ATOMIC = r"\b(RED|ATOM)[GS]?\.[\w.]*\bB?F(16|32|64)"
# In shared memory a float atomic becomes a loop around an integer one, so only the PTX shows it.
FLOAT_ATOMIC_IN_PTX = r"\b(red|atom)\.[\w.:]*\bb?f(16|32|64)"


def folder_of(tool):
    (file,) = (f for f in importlib.metadata.files(f"nvidia-cuda-{tool}") if f.name == tool)
    return str(Path(file.locate()).parent)


@functools.cache
def dump(binary, *options):
    path = os.pathsep.join([folder_of("cuobjdump"), folder_of("nvdisasm"), os.environ["PATH"]])
    return output_of("cuobjdump", *options, binary, env={**os.environ, "PATH": path})


def by_function(text, heading):
    """Pairs of a demangled name and the text under it. `heading` captures the mangled name."""
    parts = re.split(heading, text, flags=re.MULTILINE)[1:]
    names = output_of("c++filt", input="\n".join(parts[::2])).splitlines()
    assert names
    return list(zip(names, parts[1::2], strict=True))


@functools.cache
def sass(binary):
    """One architecture only, since disassembly is slow."""
    return by_function(dump(binary, "-sass", "-arch", "sm_90"), r"Function : (\S+)")


def ptx(binary):
    return by_function(dump(binary, "-ptx"), r"\.(?:entry|func(?: +\([^)]*\))?) +([\w$]+)")


def resources(binary):
    return by_function(dump(binary, "-res-usage"), r"Function (\S+):")


def having(pattern, functions):
    return {name for name, text in functions if re.search(pattern, text)}


def test_there_is_the_machine_code_that_was_asked_for_and_ptx():
    cache = (BUILD / "CMakeCache.txt").read_text()
    asked = re.search(r"(?m)^POOLKIT_CUDA_MACHINE_CODE:\w+=(.*)$", cache)[1].split(";")
    files = Counter(re.findall(r"(?m)\.(sm_\w+\.\w+)$", dump(LIBRARY, "-lelf", "-lptx")))
    assert set(files) == {"sm_80.ptx", *(f"sm_{number}.cubin" for number in asked)}
    assert len(set(files.values())) == 1, files


def test_every_kernel_is_the_launch_helpers():
    kernels = by_function(dump(LIBRARY, "-ptx"), r"\.entry +([\w$]+)")
    assert [name for name, _ in kernels if "poolkit::cuda::entry<" not in name] == []


def test_no_kernel_has_a_stack_frame():
    """Neither for registers that spill nor for an array, on any architecture that is built."""
    stack = r"\bSTACK:(?!0\b)"
    assert having(stack, resources(FAULTS)) == {
        "spills(float volatile*)",
        "indexes_its_stack(int*)",
    }
    assert having(stack, resources(LIBRARY)) == set()


def test_no_kernel_has_float_atomics():
    in_global, in_shared = (f"adds_floats_in_{k}_memory(float*)" for k in ("global", "shared"))
    assert having(FLOAT_ATOMIC, sass(FAULTS)) == {in_global}
    assert having(FLOAT_ATOMIC_IN_PTX, ptx(FAULTS)) == {in_global, in_shared}
    assert having(FLOAT_ATOMIC, sass(LIBRARY)) == set()
    assert having(FLOAT_ATOMIC_IN_PTX, ptx(LIBRARY)) == set()


def test_wide_accesses_are_told_from_narrow_ones():
    assert having(WIDE_LOAD, sass(FAULTS)) == {"loads_wide(uint4 const*, unsigned int*)"}
    assert having(WIDE_STORE, sass(FAULTS)) == {"stores_wide(unsigned int const*, uint4*)"}


@pytest.mark.parametrize(
    ("instruction", "kernels"),
    [pytest.param(WIDE_LOAD, kernels, id=f"loads-{kernels}") for kernels in WIDE_LOADS]
    + [pytest.param(WIDE_STORE, kernels, id=f"stores-{kernels}") for kernels in WIDE_STORES],
)
def test_tuned_kernels_move_16_bytes_at_a_time(instruction, kernels):
    chosen = [(name, text) for name, text in sass(LIBRARY) if re.search(kernels, name)]
    assert chosen, "no kernel has such a name"
    assert [name for name, text in chosen if not re.search(instruction, text)] == []
