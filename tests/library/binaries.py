"""Where the compiled library is, and the tools that read it."""

import importlib.util
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# The build folder that `import poolkit` would use.
BUILD = Path(importlib.util.find_spec("poolkit").origin).parents[2]
LIBRARY = BUILD / "src/libpoolkit.so"


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def code_of(source):
    """The text of a C or C++ file without its comments."""
    return re.sub(r"//[^\n]*|/\*.*?\*/", "", source.read_text(), flags=re.DOTALL)
