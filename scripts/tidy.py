#!/usr/bin/env python3
"""Runs clang-tidy once on each translation unit of a configured build, or on the files named.

    scripts/tidy.py [--deep] build/dev [src/cuda/runtime/launch.cu ...]

Headers are checked through the files that include them.
"""

import argparse
import json
import os
import platform
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CLANG, CLANG_TIDY = "clang++-22", "clang-tidy-22"

EXTRA_FLAGS = [
    "-Wno-unknown-warning-option",
    # One SIMD target stands for all, since they share their source.
    "-DHWY_COMPILE_ONLY_STATIC",
    *(["-march=haswell", "-maes"] if platform.machine() == "x86_64" else []),
]
# At its usual depth the analyzer takes far longer than all other checks together, mostly on paths
# through the standard library.
SHALLOW = ("-Xclang", "-analyzer-config", "-Xclang", "mode=shallow,max-nodes=20000")

# These checks see only the main file, so joined sources that they concern get runs of their own.
MAIN_FILE_CHECKS = "--checks=-*,misc-unused-using-decls,misc-unused-alias-decls"
USING_OR_ALIAS = re.compile(r"(?m)^\s*(using [\w:, ]+;|namespace \w+ =)")

Flags = tuple[str, ...]


def flags_of(command: str) -> Flags:
    """A compile command without its compiler, its files and GCC's precompiled header."""
    words = iter(shlex.split(command)[1:])
    flags = []
    for word in words:
        if word in ("-o", "-c", "-x"):
            next(words)
        elif word == "-include":
            header = next(words)
            flags += [] if "cmake_pch" in header else [word, header]
        else:
            flags.append(word)
    return (*flags, *EXTRA_FLAGS)


def sources_of(build: Path) -> dict[Path, Flags]:
    """The project's translation units, each with one set of flags.

    Clang cannot read nvcc's flags, so whatever uses CUDA is checked as the emulator's build has it.
    """
    entries = json.loads((build / "compile_commands.json").read_text())
    entries.sort(key=lambda entry: "emulator/include" in entry["command"])
    sources = {}
    for entry in entries:
        file = Path(entry["file"]).resolve()
        is_generated = file.is_relative_to(build) or file.is_relative_to(ROOT / "build")
        is_own = file.is_relative_to(ROOT) and not is_generated
        by_nvcc = " -x cu " in entry["command"]
        if (is_own or file.parent == build / "joined") and not by_nvcc:
            sources[file] = flags_of(entry["command"])
    return sources


def files_in(unit: Path) -> list[Path]:
    """The sources that cmake/sources.cmake has joined into a unit, or else the unit itself."""
    if unit.parent.name != "joined":
        return [unit]
    return [(unit.parent / path).resolve() for path in re.findall(r'"(.*)"', unit.read_text())]


def precompile(header: str, flags: Flags, output: Path) -> Flags:
    """Returns the flags that use the result."""
    source = ROOT / "cmake/precompiled" / header
    command = [CLANG, *flags, "-fpch-instantiate-templates", "-x", "c++-header", str(source)]
    subprocess.run([*command, "-o", str(output)], check=True)
    return ("-include-pch", str(output))


def is_clean(file: Path, flags: Flags, *checks: str) -> bool:
    language = "c" if file.suffix == ".c" else "c++"
    # A joined unit lies in the build folder, away from the settings of its sources.
    settings = (folder / ".clang-tidy" for folder in files_in(file)[0].parents)
    options = ["--quiet", f"--config-file={next(filter(Path.exists, settings))}"]
    command = [CLANG_TIDY, *options, *checks, str(file), "--", *flags, "-x", language]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    report = re.sub(r"(?m)^\d+ warnings? generated\.\n", "", result.stdout + result.stderr)
    print(report, end="", flush=True)
    return result.returncode == 0


def check(sources: dict[Path, Flags], depth: Flags, scratch: Path) -> bool:
    # A precompiled header serves only files with the same flags, and costs as much as two of them.
    groups = defaultdict(list)
    for file, flags in sources.items():
        if file.suffix != ".c":
            is_test = files_in(file)[0].is_relative_to(ROOT / "tests")
            header = "googletest.h" if is_test else "standard.h"
            groups[header, flags].append(file)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        headers = {
            key: pool.submit(precompile, *key, scratch / f"{number}.pch")
            for number, (key, files) in enumerate(groups.items())
            if len(files) > 2
        }
        extra = {file: job.result() for key, job in headers.items() for file in groups[key]}
        jobs = [
            pool.submit(is_clean, file, flags + extra.get(file, ()) + depth)
            for file, flags in sources.items()
        ]
        jobs += [
            pool.submit(is_clean, file, flags + extra.get(unit, ()), MAIN_FILE_CHECKS)
            for unit, flags in sources.items()
            for file in files_in(unit)
            if file != unit and USING_OR_ALIAS.search(file.read_text())
        ]
    return all(job.result() for job in jobs)


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs clang-tidy with the flags of a build.")
    parser.add_argument("build", type=Path, help="a folder with compile_commands.json")
    parser.add_argument("files", type=Path, nargs="*", help="all that it compiles, by default")
    parser.add_argument("--deep", action="store_true", help="let the analyzer follow long calls")
    arguments = parser.parse_args()

    units = sources_of(arguments.build.resolve())
    sources = {file: flags for unit, flags in units.items() for file in files_in(unit)}
    files = [file.resolve() for file in arguments.files]
    for file in files:
        if file not in sources:
            sys.exit(f"tidy: the host compiler does not compile {file} in {arguments.build}")
    depth = () if arguments.deep else SHALLOW
    with tempfile.TemporaryDirectory() as scratch:
        if not check({file: sources[file] for file in files} or units, depth, Path(scratch)):
            sys.exit("tidy: there are findings")
    print(f"tidy: {len(files or sources)} files checked, no findings")


if __name__ == "__main__":
    main()
