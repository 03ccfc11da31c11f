"""The shared library offers its public API and nothing else, and asks nothing of CUDA to load."""

import re
import sys
from collections import Counter

import pytest

from binaries import LIBRARY, ROOT, code_of, output_of

HEADERS = "\n".join(code_of(header) for header in sorted((ROOT / "include/poolkit").glob("*.h")))
# Each public class, with its body.
CLASSES = dict(re.findall(r"(?ms)^class [^\n]*POOLKIT_API (\w+)(.*?)^};", HEADERS))


@pytest.fixture(scope="module")
def exports():
    """Names without their parameters or `detail::`, one for each overload."""
    listing = output_of("nm", "-D", "-C", "--defined-only", LIBRARY)
    symbols = {line.split(maxsplit=2)[2] for line in listing.splitlines()}
    return [re.sub(r"detail::|\[abi:\w+\]|\(.*", "", symbol) for symbol in symbols]


def is_c_function(name):
    return re.fullmatch(r"poolkit_\w+", name)


def is_free_function(name):
    return re.fullmatch(r"poolkit::\w+", name)


def belongs_to_public_class(name):
    if table := re.fullmatch(r"(?:vtable|typeinfo|typeinfo name) for poolkit::(\w+)", name):
        return table[1] in CLASSES
    member = re.fullmatch(r"poolkit::(\w+)::(~?\w+|operator\W+)", name)
    return member and f"{member[2]}(" in CLASSES.get(member[1], "")


def test_c_functions_are_those_of_the_header(exports):
    declared = set(re.findall(r"\b(poolkit_\w+)\(", code_of(ROOT / "include/poolkit/poolkit.h")))
    assert "poolkit_abi_version" in declared
    assert set(filter(is_c_function, exports)) == declared


def test_free_functions_are_those_marked_in_the_headers(exports):
    marked = re.findall(r"(?m)^POOLKIT_API [^(;]*?(\w+)\(", HEADERS)
    assert "max_pool" in marked
    declared = Counter(f"poolkit::{name}" for name in marked)
    assert Counter(filter(is_free_function, exports)) == declared


def test_all_else_belongs_to_a_public_class(exports):
    assert "poolkit::Plan::create" in exports
    kinds = (is_c_function, is_free_function, belongs_to_public_class)
    assert [name for name in exports if not any(kind(name) for kind in kinds)] == []


def test_no_library_or_symbol_of_cuda_is_needed():
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", output_of("readelf", "-d", LIBRARY))
    assert "libc.so.6" in needed
    assert [name for name in needed if re.match(r"lib(cu|nv)", name)] == []
    # A host program's runtime would supply these, and then share its last error with poolkit.
    undefined = output_of("nm", "-D", "--undefined-only", LIBRARY)
    assert re.findall(r"\b_*(?:cuda|cu[A-Z])\w+", undefined) == []


def test_loading_does_not_open_the_driver():
    program = "import ctypes, sys; ctypes.CDLL(sys.argv[1]); print(open('/proc/self/maps').read())"
    mapped = output_of(sys.executable, "-c", program, LIBRARY)
    assert "libpoolkit.so" in mapped
    assert "libcuda" not in mapped
