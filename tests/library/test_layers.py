"""A file's folder tells what it may include, and no folder is too full to find one's way in."""

import re
from collections import Counter
from pathlib import PurePosixPath

from binaries import ROOT, code_of

SUFFIXES = (".c", ".cc", ".h", ".cu", ".cuh")
MAX_FILES_IN_A_FOLDER = 25

# Each folder of src/ may include the public headers, its own, and those of the folders that it
# stands on, directly or not. A folder that is not listed is a part of its parent.
STANDS_ON = {
    "core": [],
    "core/threads": ["core"],
    "core/geometry": ["core"],
    "cpu/base": ["core/geometry", "core/threads"],
    "cpu/simd": ["cpu/base"],
    "cpu/permute": ["cpu/simd"],
    "cpu/window": ["cpu/simd"],
    "cpu/sample": ["cpu/simd"],
    "cpu/select": ["cpu/permute"],
    "cpu/elementwise": ["cpu/permute"],
    "cuda/runtime": ["core"],
    "cuda/device": ["cuda/runtime"],
    "cuda": ["cuda/device", "core/geometry"],
    "cuda/permute": ["cuda"],
    "cuda/window": ["cuda"],
    "cuda/window/backward": ["cuda/window"],
    "cuda/sample": ["cuda"],
    "cuda/select": ["cuda"],
    "cuda/elementwise": ["cuda/permute"],
    "ops": ["cpu/window", "cpu/sample", "cpu/select", "cpu/elementwise", "cuda"],
    "graph/base": ["ops"],
    "graph/operations": ["graph/base"],
    "graph/compiler": ["graph/operations"],
    "graph/runtime": ["graph/compiler"],
    "graph": ["graph/runtime"],
    "c_api": ["ops"],
}
# These need no linking, so code outside the library may read them.
TABLES = {"ops/op_table.h", "ops/option_fields.h"}


def sources_in(*folders):
    paths = (path for folder in folders for path in sorted((ROOT / folder).rglob("*")))
    return [path for path in paths if path.suffix in SUFFIXES]


def internal_includes(source):
    names = re.findall(r'(?m)^#include "([^"]+)"', code_of(source))
    return [name for name in names if (ROOT / "src" / name).exists()]


def layer_of(name):
    return next(str(folder) for folder in PurePosixPath(name).parents if str(folder) in STANDS_ON)


def visible_from(layer):
    return {layer}.union(*map(visible_from, STANDS_ON[layer]))


def may_include(name, header):
    # Only the CUDA back end is compiled against the toolkit.
    needs_toolkit = header.endswith(".cuh") and not name.startswith("cuda/")
    return not needs_toolkit and layer_of(header) in visible_from(layer_of(name))


def test_a_folder_includes_only_what_it_stands_on():
    includes = [
        (source.relative_to(ROOT / "src").as_posix(), header)
        for source in sources_in("src")
        for header in internal_includes(source)
    ]
    assert len(includes) > 500
    assert [pair for pair in includes if not may_include(*pair)] == []


def test_the_rule_refuses_what_it_should():
    assert may_include("cpu/window/kernels/a.cc", "core/b.h")
    assert not may_include("core/a.cc", "core/geometry/b.h")
    assert not may_include("cpu/sample/a.cc", "cpu/window/kernels/b.h")
    assert not may_include("cuda/window/a.cu", "cuda/window/backward/b.h")
    assert not may_include("ops/a.cc", "cuda/device/b.cuh")


def test_code_outside_the_library_sees_only_the_public_headers_and_the_tables():
    for source in sources_in("include", "examples"):
        assert internal_includes(source) == [], source
    for source in sources_in("python/binding", "adapters"):
        assert set(internal_includes(source)) <= TABLES, source


def test_no_folder_is_too_full():
    tops = ("src", "include", "adapters", "python", "tests", "bench")
    paths = (path for top in tops for path in (ROOT / top).rglob("*"))
    counts = Counter(path.parent for path in paths if path.suffix in (*SUFFIXES, ".py"))
    assert {folder: n for folder, n in counts.items() if n > MAX_FILES_IN_A_FOLDER} == {}
