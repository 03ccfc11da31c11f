"""The command line, and the subcommands that only print."""

import argparse
import re
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import poolkit

from .. import _core, _devices
from . import _signatures, _transfer
from ._bench import describe_timing, time_on_cuda, time_plan
from ._failure import CommandError
from ._run import run

_EXAMPLES = """\
A problem is an op followed by key=value words, quoted together or not:

  poolkit run max_pool window=3 strides=2 padding=same photo.jpg -o small.png
  poolkit run depth_to_space layout=NCHW block=2 mode=CRD x.npy -o y.npy
  poolkit run crop_and_resize crop_size=64 photo.jpg boxes.npy n.npy -o y.npy
  poolkit explain avg_pool shape=8,35,35,288 layout=NHWC window=3 strides=1 padding=1
  poolkit bench "max_pool shape=1,64,112,112 dtype=f16 layout=NCHW window=2"
"""


def _epilog() -> str:
    """The examples, and each op with its input files and keys."""
    lines = [_EXAMPLES, "The ops, their input files, and their keys besides shape and dtype:", ""]
    for op in _core.op_names():
        keys = _core.option_names(op) + ["other_shape"] * bool(_core.other_input_of(op))
        text = f"{op} ({', '.join(_signatures.array_names(op))}) {' '.join(keys)}"
        lines.append(textwrap.fill(text, 79, initial_indent="  ", subsequent_indent=" " * 6))
    return "\n".join(lines)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"poolkit: error: {message} (see {self.prog} --help)\n")


def _parsers() -> tuple[_Parser, dict[str, _Parser]]:
    style = argparse.RawDescriptionHelpFormatter
    epilog = _epilog()
    parser = _Parser(
        prog="poolkit",
        description="Pooling, space/depth rearrangement, box pooling and selection.",
        epilog=epilog,
        formatter_class=style,
    )
    parser.add_argument("--version", action="version", version=f"poolkit {poolkit.__version__}")
    choices = parser.add_subparsers(dest="command", required=True)
    commands = {}
    for name, summary in {
        "run": "apply an op to .npy, PNG or JPEG files",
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
        "-o", "--output", type=Path, required=True, metavar="FILE", help="a .npy or .png file"
    )
    commands["run"].add_argument(
        "--indices",
        type=Path,
        metavar="FILE",
        help="a .npy file for an op with return_indices to write, or for its gradient to read",
    )
    return parser, commands


def _joined(words: Sequence[str]) -> str:
    """A comment, such as a verbose line ends in, reaches only to the end of its own argument."""
    return " ".join(word.partition("#")[0] for word in words)


def _split_problem(words: Sequence[str]) -> tuple[str, list[Path]]:
    problem, files = [words[0]], []
    for word in words[1:]:
        if re.match(r"\w+=", word) and not Path(word).is_file():
            problem.append(word)
        else:
            files.append(Path(word))
    return _joined(problem), files


def _explain(plan: poolkit.Plan) -> None:
    print(f"problem:      {plan}")
    inputs = (f"{name} {dtype} {list(shape)}" for name, dtype, shape in plan.inputs)
    print(f"inputs:       {', '.join(inputs)}")
    print(f"output shape: {str(list(plan.output_shape)).replace('None', 'count')}")
    print(f"padding:      {list(plan.padding)}")


def _info() -> None:
    print(f"version:      {poolkit.__version__}")
    print(f"cpu target:   {_core.cpu_target()} (of {', '.join(_core.cpu_targets())})")
    print(f"threads:      {poolkit.get_num_threads()}")
    print(f"devices:      {', '.join(poolkit.devices())}")
    for complaint in _devices.complaints():
        print(f"note:         {complaint}")


def _dispatch(command: str, arguments: argparse.Namespace) -> None:
    if arguments.threads is not None:
        poolkit.set_num_threads(arguments.threads)
    cuda = _transfer.cuda_index_of(arguments.device)
    if command == "run":
        run(*_split_problem(arguments.words), arguments.output, arguments.indices, cuda)
        return
    plan = poolkit.plan_from_string(_joined(arguments.words)) if arguments.words else None
    if command == "info":
        _info()
    if plan is None:
        return
    _explain(plan)
    if cuda is None:
        print(f"kernel:       {plan.kernel}")
    if command == "bench":
        timing = time_plan(plan) if cuda is None else time_on_cuda(plan, cuda)
        print(f"time:         {describe_timing(*timing, cuda)}")


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command. Returns 0, or 1 after a one-line error; wrong usage exits with 2."""
    argv = list(sys.argv[1:] if argv is None else argv)
    parser, commands = _parsers()
    if not argv or argv[0] not in commands:
        parser.parse_args(argv)  # Prints the help, the version or an error.
        parser.error("the command must come first")
    arguments = commands[argv[0]].parse_intermixed_args(argv[1:])
    try:
        _dispatch(argv[0], arguments)
    except (CommandError, poolkit.PoolkitError, MemoryError, OSError) as error:
        message = " ".join(str(error).split()) or "out of memory"
        print(f"poolkit: error: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
