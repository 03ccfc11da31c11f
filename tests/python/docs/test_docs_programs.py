"""The manual's C and C++ programs compile, succeed and print what it shows.

Each block is a whole program that ends with `int main`. Parsing the headers takes most of the
time, so those of one language are compiled as one file, with a `main` that picks among them.
"""

import os
import re
import shlex
import subprocess
from itertools import pairwise

import pytest

import manual

pytestmark = manual.needs_build

COMPILERS = {
    "c": [*shlex.split(os.environ.get("CC", "cc")), "-std=c99"],
    "cpp": [*shlex.split(os.environ.get("CXX", "c++")), "-std=c++20"],
}
INCLUDE = re.compile(r"^#include .*", re.MULTILINE)


def language_of(block):
    return block.kind.removesuffix(" on emulator")


PROGRAMS = [block for block in manual.BLOCKS if language_of(block) in COMPILERS]
OUTPUTS = {block: after for block, after in pairwise(manual.BLOCKS) if after.kind == "output"}


def joined(language):
    includes, functions, cases = ["#include <stdlib.h>"], [], []
    for number, block in enumerate(PROGRAMS):
        if language_of(block) != language:
            continue
        includes += INCLUDE.findall(block.code)
        name = f"program_{number}"
        code = INCLUDE.sub("", block.code).replace("int main(", f"int {name}(")
        # Only `main` may end without a return.
        code = f'#line {block.line} "{block.page}"\n{code.rstrip().removesuffix("}")}return 0; }}'
        if language == "cpp":
            code, name = f"namespace {name} {{\n{code}\n}}", f"{name}::{name}"
        functions.append(code)
        cases.append(f"case {number}: return {name}();")
    choice = f"switch (atoi(words[count - 1])) {{ {' '.join(cases)} default: return 1; }}"
    return "\n".join([*includes, *functions, f"int main(int count, char** words) {{ {choice} }}\n"])


@pytest.fixture(scope="module")
def executables(tmp_path_factory):
    folder, libraries = tmp_path_factory.mktemp("programs"), manual.BUILD / "src"
    flags = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{manual.ROOT / 'include'}"]
    flags += [f"-L{libraries}", "-lpoolkit", f"-Wl,-rpath,{libraries}"]
    for language, compiler in COMPILERS.items():
        source = folder / f"programs.{language}"
        source.write_text(joined(language), encoding="utf-8")
        subprocess.run([*compiler, source, *flags, "-o", folder / language], check=True)
    return folder


@pytest.mark.parametrize("block", PROGRAMS, ids=str)
def test_program(block, executables):
    done = subprocess.run(
        [executables / language_of(block), str(PROGRAMS.index(block))],
        env={**os.environ, **(manual.ON_EMULATOR if block.subject == "emulator" else {})},
        capture_output=True,
        text=True,
        check=False,
    )
    shown = OUTPUTS[block].code if block in OUTPUTS else ""
    assert (done.returncode, done.stdout) == (0, shown), done.stderr


def test_every_output_follows_a_program():
    assert [str(output) for block, output in OUTPUTS.items() if block not in PROGRAMS] == []
