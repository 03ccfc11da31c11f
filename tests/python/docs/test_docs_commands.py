"""The manual's shell commands.

Those of `poolkit` and `python -m poolkit` are run. An `sh` block's must succeed, and a `console`
block's, which follow `$ `, must print what it shows, where `...` stands for any text. Commands that
build, install or measure take too long, so only the targets and files that they name are checked.
"""

import doctest
import os
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image

import manual

NOT_RUN = {
    *("apt-get", "sudo", "git", "cd", "echo", "export", ".", "source"),
    *("pip", "python", "python3", "auditwheel"),
    *("make", "cmake", "ctest", "cc", "c++", "pkg-config"),
}
# Programs that only a build makes.
BUILT = ("build/", "gpu-bundle/")
SOURCE_FOLDERS = (".ci/", "bench/", "examples/", "scripts/", "tests/")
TARGETS = re.findall(r"^([\w-]+):(?!=)", (manual.ROOT / "Makefile").read_text(), re.MULTILINE)
POOLKIT = re.compile(r"(?P<variables>(\w+=\S* )*)(python3? -m )?poolkit ")


def lines_of(block):
    """Each line, and its output if the block shows that."""
    code = block.code.replace("\\\n", "")
    if block.kind == "sh":
        return [(line, None) for line in code.splitlines()]
    before, *sessions = re.split(r"^\$ ", code, flags=re.MULTILINE)
    assert not before, f"{block} must start with a command"
    return [tuple(session.split("\n", 1)) for session in sessions]


def commands_in(line):
    """The words of each command of a pipeline or list, without the variables that it sets."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars="|&;")
    lexer.whitespace_split = True
    commands = [[]]
    for word in lexer:
        if word in ("|", "&&", "||", ";"):
            commands.append([])
        elif commands[-1] or not re.match(r"\w+=", word):
            commands[-1].append(word)
    return [words for words in commands if words]


def check_names(line):
    for program, *arguments in commands_in(line):
        assert program in NOT_RUN or program.startswith((*BUILT, *SOURCE_FOLDERS)), line
        for word in (program, *arguments):
            assert not word.startswith(SOURCE_FOLDERS) or any(manual.ROOT.glob(word)), line
        if program == "make":
            assert {word for word in arguments if re.fullmatch(r"[a-z][\w-]*", word)} <= {*TARGETS}


def run(line, shown):
    python = shlex.quote(sys.executable)
    line = POOLKIT.sub(lambda found: f"{found['variables']}{python} -m poolkit ", line, count=1)
    done = subprocess.run(
        line,
        shell=True,
        env={**os.environ, **(manual.ON_EMULATOR if "--device cuda" in line else {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert (done.returncode != 0) == (shown or "").startswith("poolkit: error"), done.stdout
    if shown is not None:
        matches = doctest.OutputChecker().check_output(shown, done.stdout, doctest.ELLIPSIS)
        assert matches, f"{line}\n{done.stdout}"


@pytest.fixture
def _among_sample_files(tmp_path, monkeypatch):
    """Those that the examples take for granted."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    Image.fromarray(random.integers(256, size=(48, 64, 3), dtype=np.uint8)).save("photo.jpg")
    tifffile.imwrite("stack.tif", random.integers(4096, size=(6, 8, 8), dtype=np.uint16))
    np.save("x.npy", random.random((1, 3, 8, 8), np.float32))
    np.save("dy.npy", random.random((1, 3, 4, 4), np.float32))
    np.save("boxes.npy", np.float32([[4, 4, 40, 30]]))
    np.save("box_indices.npy", [0])


@manual.needs_build
@pytest.mark.usefixtures("_among_sample_files")
@pytest.mark.parametrize("block", manual.blocks_of_kind("sh", "console"), ids=str)
def test_block(block):
    for line, shown in lines_of(block):
        if POOLKIT.match(line):
            run(line, shown)
        else:
            check_names(line)


@pytest.mark.parametrize("page", manual.PAGES)
def test_make_targets_in_prose_exist(page):
    assert set(re.findall(r"`make\s+([a-z][\w-]*)", manual.prose_of(page))) <= set(TARGETS)
