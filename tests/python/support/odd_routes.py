"""The ways to make a call in odd_sweep.py, and good calls of what samples.py lacks.

A route takes an op and its arguments, prepares what it can, and returns a function that runs it.
"""

import numpy as np

import poolkit
from poolkit._base.dtypes import NAMES
from samples import FILTERS, LISTS, POOL, SAMPLES, X, other_shape_of

GRAPH_OPS = {
    "cast": {"x": X, "dtype": "int32"},
    "concat": {"values": (X, X), "axis": 1},
    "gradients": {"ys": X, "xs": X, "seeds": X},
    "reshape": {"x": X, "shape": (2, -1)},
    "shape_of": {"x": X},
    "slice": {"x": X, "starts": (0, 3), "stops": (2, 0), "steps": (1, -1), "axes": (2, 3)},
    "stop_gradient": {"x": X},
    "transpose": {"x": X, "axes": (0, 2, 3, 1)},
}
_RUN_KEYWORDS = ("indices", "check", "out")


def as_function(op, arguments):
    return lambda: getattr(poolkit, op)(**arguments)


def plan_for(op, arguments):
    """What is no array has no shape to plan for, and so meets the plan of the sample."""
    arrays = {
        name: arguments[name] if isinstance(arguments[name], np.ndarray) else sample
        for name, sample in SAMPLES[op].arrays.items()
    }
    others = (*arrays, *_RUN_KEYWORDS, "name")
    options = {name: value for name, value in arguments.items() if name not in others}
    if op in FILTERS:
        options["result_dtype"] = options.pop("dtype", None)
    first = next(iter(arrays.values()))
    shape = options.pop("input_shape", first.shape)
    return poolkit.plan(op, shape, first.dtype, other_shape=other_shape_of(op, arrays), **options)


def _as_plan(op, arguments):
    plan, names = plan_for(op, arguments), SAMPLES[op].arrays
    keywords = {n: arguments[n] for n in _RUN_KEYWORDS if n in arguments and n not in names}
    return lambda: plan(*(arguments[name] for name in names), **keywords)


def _fits_int64(given):
    items = given if isinstance(given, tuple) else (given,)
    return all(type(item) is int and -(2**63) <= item < 2**63 for item in items)


class _InGraph:
    """Builds every call into one graph and runs it in one session, which so outlive each error."""

    def __init__(self, *, late):
        """With `late`, extents and lists of integers are not known until the run."""
        self.late = late
        self.session = poolkit.Session(poolkit.Graph())

    def fed(self, name, given, feeds):
        """A placeholder in place of whatever one can hold."""
        if name == "values" and isinstance(given, tuple):
            return [self.fed("x", item, feeds) for item in given]
        if name in (*LISTS, "shape", "starts", "stops", "steps"):
            if not (self.late and _fits_int64(given)):
                return given
            given = np.array(given, np.int64)
            shape = given.shape
        elif isinstance(given, np.ndarray) and given.dtype in NAMES and given.ndim <= 8:
            shape = [None] * given.ndim if self.late else given.shape
        else:
            return given
        value = self.session.graph.placeholder(given.dtype, shape)
        feeds[value] = given
        return value

    def __call__(self, op, arguments):
        feeds = {}
        values = {
            name: given if op in FILTERS and name != "x" else self.fed(name, given, feeds)
            for name, given in arguments.items()
        }
        result = getattr(poolkit, op)(**values)
        return lambda: self.session.run(result, feeds) if feeds else result


def routes_of(op):
    routes = {"as a function": as_function, "as a plan": _as_plan} if op in SAMPLES else {}
    return routes | {"in a graph": _InGraph(late=False), "in a graph, late": _InGraph(late=True)}


def _run_session(**options):
    x = poolkit.Graph().placeholder(X.dtype, X.shape)
    ys = [poolkit.max_pool(x, **POOL), poolkit.avg_pool(x, **POOL)]
    return poolkit.Session(x.graph, **options).run(ys, {x: X})


def _run_constant(**arguments):
    graph = poolkit.Graph()
    return poolkit.Session(graph).run(graph.constant(**arguments))


def _run_on_threads(n):
    poolkit.set_num_threads(n)
    return poolkit.max_pool(X, **POOL)


_THREADS = {"inter_op_threads": 2, "intra_op_threads": 2}
OTHERS = {
    "plan": (
        lambda **arguments: str(poolkit.plan(**arguments)),
        {"op": "equal", "input_shape": X.shape, "dtype": "float32", "other_shape": (1, 4)},
    ),
    "plan_from_string": (
        lambda problem: str(poolkit.plan_from_string(problem)),
        {"problem": "where shape=4"},
    ),
    "set_num_threads": (_run_on_threads, {"n": 2}),
    "placeholder": (
        lambda **arguments: repr(poolkit.Graph().placeholder(**arguments)),
        {"dtype": "float32", "shape": X.shape, "name": None},
    ),
    "constant": (_run_constant, {"array": X, "dtype": "float64", "name": None}),
    "Session": (_run_session, {**_THREADS, "device": "cpu", "rewrite": True, "cache_size": 1}),
}
"""What is no op: a function that tries it, and good arguments."""
