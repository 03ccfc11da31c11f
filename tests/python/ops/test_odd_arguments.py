"""Every function with one odd argument at a time, as a function, as a plan and in a graph.

Each call must give a result or a documented error that names the op, must not hang, and must leave
a good call right. odd_values.py has the values. `pytest -s` shows the counts.
"""

import inspect
import json

import capped
import odd_sweep
import poolkit
from odd_routes import GRAPH_OPS, OTHERS
from samples import SAMPLES


def test_the_sweep_has_every_function_that_takes_an_argument():
    functions = {
        name
        for name in (*poolkit.__all__, "slice")
        if name.islower() and inspect.signature(getattr(poolkit, name)).parameters
    }
    assert functions <= {*SAMPLES, *GRAPH_OPS, *OTHERS}


def test_no_odd_argument_breaks_a_call(tmp_path):
    """Valid arguments can ask for a vast result, which under the cap is a MemoryError."""
    progress = tmp_path / "progress"
    progress.touch()
    done = capped.python(odd_sweep.__file__, progress, timeout=900)
    assert done.returncode == 0, f"It ended in: {progress.read_text().strip()}\n{done.stderr}"
    report = json.loads(done.stdout)
    outcomes, faults = report["outcomes"], report["faults"]
    counts = ", ".join(f"{kind}: {count}" for kind, count in sorted(outcomes.items()))
    print(f"\n{sum(outcomes.values())} odd calls, {len(faults)} faults. {counts}")
    assert not faults, "\n".join(faults[:50])
    assert set(outcomes) == {"result", *(error.__name__ for error in odd_sweep.ERRORS)}
