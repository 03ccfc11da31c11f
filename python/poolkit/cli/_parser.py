"""The subcommands, their flags and their help."""

import argparse
import os
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import poolkit

from .. import _core
from . import _rows

_EXAMPLES = """\
A problem is an op followed by key=value words, quoted together or not:

  poolkit run max_pool window=3 strides=2 padding=same photo.jpg -o small.png
  poolkit run window_filter reducer=median --footprint disk:3 stack.tif -o clean.tif
  poolkit run block_reduce reducer=mode block=2 labels.npy -o half.npy
  poolkit run depth_to_space layout=NCHW block=2 mode=CRD x.npy -o y.npy
  poolkit run crop_and_resize crop_size=64 photo.jpg boxes.npy n.npy -o y.npy
  poolkit explain avg_pool shape=8,35,35,288 layout=NHWC window=3 strides=1 padding=1
  poolkit bench "max_pool shape=1,64,112,112 dtype=f16 layout=NCHW window=2"
"""


def _epilog() -> str:
    """The examples, and each op with its input files and keys."""
    lines = [_EXAMPLES, "The ops, their input files, and their keys besides shape and dtype:", ""]
    for op, row in _core.ops.items():
        keys = row.options + ["other_shape"] * bool(row.other_input)
        text = f"{op} ({', '.join(_rows.array_names(row))}) {' '.join(keys)}"
        lines.append(textwrap.fill(text, 79, initial_indent="  ", subsequent_indent=" " * 6))
    return "\n".join(lines)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"poolkit: error: {message} (see {self.prog} --help)\n")


def parsers() -> tuple[_Parser, dict[str, _Parser]]:
    """The main parser, and that of each subcommand."""
    style = argparse.RawDescriptionHelpFormatter
    epilog = _epilog()
    parser = _Parser(
        prog="poolkit",
        description="Pooling, filters, space/depth rearrangement, box pooling and selection.",
        epilog=epilog,
        formatter_class=style,
    )
    parser.add_argument("--version", action="version", version=f"poolkit {poolkit.__version__}")
    choices = parser.add_subparsers(dest="command", required=True)
    commands = {}
    for name, summary in {
        "run": "apply an op to .npy, PNG, JPEG, WebP or TIFF files",
        "explain": "print a problem's inputs, output shape, padding and kernel",
        "bench": "time a problem on random data",
        "info": "list the CPU target, threads and devices",
    }.items():
        command = choices.add_parser(
            name, help=summary, description=summary, epilog=epilog, formatter_class=style
        )
        words = "the problem, then the input files" if name == "run" else "the problem"
        command.add_argument(
            "words", nargs="*" if name == "info" else "+", metavar="WORD", help=words
        )
        command.add_argument("--threads", type=int, metavar="N", help="use this many threads")
        command.set_defaults(device="cpu")
        commands[name] = command
    for name in ("run", "bench"):
        commands[name].add_argument(
            "--device", default="cpu", help="cpu (the default), cuda, or such as cuda:1"
        )
    commands["run"].add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="FILE",
        help="a .npy, .png, .jpg, .webp or .tif file",
    )
    commands["run"].add_argument(
        "--indices",
        type=Path,
        metavar="FILE",
        help="a .npy file for an op with return_indices to write, or for its gradient to read",
    )
    commands["run"].add_argument(
        "--footprint",
        metavar="SHAPE",
        help="for window_filter: cross:RADIUS, disk:RADIUS, ball:RADIUS, or a file with a mask",
    )
    return parser, commands


def _with_whole_lists(words: Sequence[str]) -> list[str]:
    """The shell splits `padding=[0, -1]` at its space, and the rest is no file or flag."""
    joined: list[str] = []
    for word in words:
        last = joined[-1] if joined else ""
        is_open = sum(map(last.count, "([")) > sum(map(last.count, ")]")) or last.endswith(",")
        continues = re.match(r"-?\d|[][(),]", word) and not os.path.isfile(word)
        if "=" in last and is_open and continues:
            joined[-1] += f" {word}"
        else:
            joined.append(word)
    return joined


def parse(argv: Sequence[str]) -> tuple[str, argparse.Namespace]:
    """The subcommand and its arguments. Flags may stand between its words."""
    parser, commands = parsers()
    if not argv or argv[0] not in commands:
        parser.parse_args(argv)  # Prints the help, the version or an error.
        parser.error("the command must come first")
    return argv[0], commands[argv[0]].parse_intermixed_args(_with_whole_lists(argv[1:]))
