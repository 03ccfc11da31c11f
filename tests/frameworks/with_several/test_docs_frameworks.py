"""The manual's Python that needs a framework."""

import subprocess
import sys

import pytest

import manual
import manual_python
import poolkit


@pytest.mark.parametrize("page", manual.FRAMEWORK_PAGES)
def test_python_of_a_page(page, tmp_path):
    """In a process of its own, since a page enables its framework and counts runs from 0."""
    command = [sys.executable, manual_python.__file__, page]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.skipif(poolkit.devices() == ["cpu"], reason="needs a GPU")
@pytest.mark.parametrize("block", manual.blocks_of_kind("python on gpu"), ids=str)
def test_python_for_a_gpu(block):
    exec(manual_python.compiled(block), {})
