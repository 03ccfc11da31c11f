"""Carrying out a subcommand, and reporting its error."""

import argparse
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import poolkit

from .. import _core
from .._base import runtime
from . import _parser, _transfer
from ._bench import describe_timing, time_on_cuda, time_plan
from ._failure import CommandError
from ._run import run


def _joined(words: Sequence[str]) -> str:
    """A comment, such as a verbose line ends in, reaches only to the end of its own argument."""
    return " ".join(word.partition("#")[0] for word in words)


def _is_file(word: str) -> bool:
    """Pipes count too. A problem string too long to be a file's name is simply not a file."""
    return os.path.exists(word) and not os.path.isdir(word)


def _split_problem(words: Sequence[str]) -> tuple[str, list[Path]]:
    problem, files = [words[0]], []
    for word in words[1:]:
        if re.match(r"\s*[\w-]+=", word) and not _is_file(word):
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
    for message in runtime.why_no_cuda(load_kernels=True):
        print(f"note:         {message}")


def _dispatch(command: str, arguments: argparse.Namespace) -> None:
    if arguments.threads is not None:
        poolkit.set_num_threads(arguments.threads)
    cuda = _transfer.cuda_index_of(arguments.device)
    if command == "run":
        problem, files = _split_problem(arguments.words)
        run(problem, files, arguments.output, arguments.indices, arguments.footprint, cuda)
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
    command, arguments = _parser.parse(sys.argv[1:] if argv is None else argv)
    try:
        _dispatch(command, arguments)
    except (CommandError, poolkit.PoolkitError, MemoryError, OSError) as error:
        message = " ".join(str(error).split()) or "out of memory"
        print(f"poolkit: error: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
