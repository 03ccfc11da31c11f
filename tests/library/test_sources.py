"""One place starts kernels, and one place clears CUDA's last error."""

import re

import pytest

from binaries import ROOT, code_of

SOURCES = [
    source
    for folder in ("include", "src", "python/binding")
    for source in sorted((ROOT / folder).rglob("*"))
    if source.suffix in (".c", ".cc", ".h", ".cu", ".cuh")
]


@pytest.mark.parametrize(
    ("pattern", "places"),
    [
        (r"__global__", ["src/cuda/runtime/launch.cuh"]),
        (r"<<<|\bcu(da)?(Graph)?Launch(?!Config|Attribute)", ["src/cuda/runtime/launch.cuh"]),
        (r"cudaGetLastError|cudaPeekAtLastError", ["src/cuda/runtime/errors.cc"]),
        # These start kernels of their own, and take the last error for theirs.
        (r"#include <(cub|thrust)/", []),
    ],
)
def test_occurs_only_in_its_place(pattern, places):
    found = [
        source.relative_to(ROOT).as_posix()
        for source in SOURCES
        for _ in re.finditer(pattern, code_of(source))
    ]
    assert found == places
