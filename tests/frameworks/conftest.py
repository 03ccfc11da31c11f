import os
from pathlib import Path

import pytest

# Each test file costs a process, so a suite is spread over modules that one of them imports.
pytest.register_assert_rewrite(
    *(
        path.stem
        for path in Path(__file__).parent.glob("*.py")
        if not path.stem.startswith(("test_", "conftest"))
    )
)

# By default the processor decides whether oneDNN replaces TensorFlow's kernels, and the two differ.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
