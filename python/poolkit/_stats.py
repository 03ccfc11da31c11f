"""How often each op has run."""

from collections import Counter

from . import _core


def stats() -> Counter[str]:
    """The runs of each op in this process so far, by the op's name.

    It counts poolkit's own functions, plans and sessions, and the calls that an adapter takes from
    its framework. Subtract an earlier result to get the runs since then.

    >>> import numpy as np, poolkit
    >>> before = poolkit.stats()
    >>> y = poolkit.max_pool(np.zeros((4, 4)), 2, layout="HW")
    >>> poolkit.stats() - before
    Counter({'max_pool': 1})
    """
    return +Counter({op: _core.run_count(op) for op in _core.op_names()})
