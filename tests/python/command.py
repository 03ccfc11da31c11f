"""Running the `poolkit` command in this process and in the current folder, and data for it."""

from pathlib import Path

import numpy as np

from poolkit.cli import main

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((2, 3, 8, 12), np.float32)
RGB = RANDOM.integers(0, 256, (8, 12, 3), np.uint8)


def run(problem, *arguments):
    assert main(["run", problem, *arguments, "-o", "out.npy"]) == 0
    return np.load("out.npy")


def refusal(capsys, *arguments, output="out.npy"):
    """The one line of a run that fails and leaves its folder as it was."""
    Path(output).write_bytes(b"precious")
    before = sorted(Path().iterdir())
    assert main(["run", *arguments, "-o", output]) == 1
    assert (Path(output).read_bytes(), sorted(Path().iterdir())) == (b"precious", before)
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("poolkit: error: ")
    return line


def printed(capsys, *arguments):
    assert main(arguments) == 0
    return {
        key: value.strip()
        for key, value in (line.split(":", 1) for line in capsys.readouterr().out.splitlines())
    }
