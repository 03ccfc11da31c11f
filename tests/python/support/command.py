"""Running the `poolkit` command in this process and in the current folder, and data for it."""

from pathlib import Path

import numpy as np

from poolkit.cli import main

COPY = "space_to_depth block=1"
RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((2, 3, 8, 12), np.float32)
RGB = RANDOM.integers(0, 256, (8, 12, 3), np.uint8)


def run(problem, *arguments):
    return np.load(written("out.npy", problem, *arguments))


def written(output, problem, *arguments):
    """The name of the file that a run has written."""
    assert main(["run", problem, *arguments, "-o", output]) == 0
    return output


def saved(**arrays):
    for name, array in arrays.items():
        np.save(name, array)
    return [f"{name}.npy" for name in arrays]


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
