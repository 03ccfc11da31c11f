"""Makes the odd calls of test_odd_arguments.py, and prints what came of them as JSON.

    odd_sweep.py FILE [FUNCTION...]

FILE always names the call in progress, since a crash or a hang ends this process.
"""

import inspect
import json
import math
import os
import re
import signal
import sys
import warnings
from collections import Counter

import numpy as np

import poolkit
from odd_routes import GRAPH_OPS, OTHERS, as_function, plan_for, routes_of
from odd_values import emptied_together, odd_outs, odd_values
from poolkit._base.errors import shown
from samples import ARGMAX, SAMPLES, arguments_of

SECONDS_FOR_A_CALL = 20
ERRORS = (poolkit.InvalidArgumentError, poolkit.UnsupportedError, MemoryError)
# How an error says where it comes from, if not as "name: ".
NAMINGS = {
    "Session": "^[Ss]ession: ",
    "gradients": r"^gradients: |^node 'gradients/",
    "plan": "^(plan|equal): ",
    "plan_from_string": "^(problem|op) must ",
}

# Options that lead to other code. A function's sweep is repeated with each set that it takes.
SETTINGS = [
    {},
    {"padding": "same"},
    {"padding": 1, "strides": 4, "ceil_mode": True},
    {"return_indices": True},
    {"return_indices": True, "compact_indices": True},
    {"indices": ARGMAX},
    {"indices": np.ones(ARGMAX.shape, np.uint8)},
    {"check": False},
    {"method": "nearest"},
    {"aligned": False, "mode": "max"},
    {"reducer": "rank", "rank": -1, "missing": 2, "dtype": "int8"},
    {"reducer": "var", "ddof": 1, "missing": np.nan},
    {"window": None, "footprint": np.eye(2, dtype=bool), "axes": (2, 3), "border": "constant"},
]


def is_same(first, second):
    """Bit for bit."""
    if isinstance(first, tuple | list):
        return len(first) == len(second) and all(map(is_same, first, second))
    first, second = np.asarray(first), np.asarray(second)
    return first.shape == second.shape and first.tobytes() == second.tobytes()


def label_of(value):
    if isinstance(value, np.ndarray):
        contents = value.ravel().tolist() if value.size <= 4 else ""
        return f"<{value.dtype}{list(value.shape)} by {value.strides} {contents}>"
    return shown(value)


def one_odd_argument(good):
    return [{name: odd} for name, value in good.items() for odd in odd_values(name, value)]


def refitted(op, good, changes):
    """Those that need `dy` or the like in another shape, with it. Else no kernel would see them."""
    for change in changes if op in SAMPLES and set(good) & {"dy", "source"} else ():
        try:
            inputs = plan_for(op, good | change).inputs
        except ERRORS:
            continue
        arrays = {
            name: np.ones(shape, good[name].dtype)
            for name, _, shape in inputs
            if name not in change and shape != good[name].shape and math.prod(shape) <= 4096
        }
        if arrays:
            yield change | arrays


class Sweep:
    def __init__(self, progress):
        self.progress = os.open(progress, os.O_WRONLY | os.O_CREAT)
        self.outcomes = Counter()
        self.faults = []

    def attempt(self, op, label, route, arguments):
        """The result, or None after an error."""
        os.pwrite(self.progress, label.ljust(500).encode(), 0)
        signal.alarm(SECONDS_FOR_A_CALL)
        try:
            result = route(op, arguments)()
        except Exception as error:
            kind, message = type(error), str(error)
            self.outcomes[kind.__name__] += 1
            if kind not in ERRORS or not re.search(NAMINGS.get(op, rf"\b{op}: "), message):
                self.faults.append(f"{label} raised {kind.__name__}: {message}")
            return None
        self.outcomes["result"] += 1
        return result

    def spoil(self, op, setting, routes, good, changes):
        """Each change by each route, and the good call after it. The routes must agree."""
        good_calls = {name: route(op, good) for name, route in routes.items()}
        expected = next(iter(good_calls.values()))()
        if op in SAMPLES and not setting and not is_same(expected, SAMPLES[op].expected):
            self.faults.append(f"{op} is wrong from the start")
        for change in changes:
            words = ", ".join(f"{name}={label_of(value)}" for name, value in change.items())
            results = [expected] if "out" in change else []
            for name, route in routes.items():
                label = f"{op}{setting or ''} {name} with {words}"
                if (result := self.attempt(op, label, route, good | change)) is not None:
                    results.append(result)
                    if not is_same(results[0], result):
                        self.faults.append(f"{label} gave {shown(result)}, not {shown(results[0])}")
                if not is_same(expected, good_calls[name]()):
                    self.faults.append(f"{label} spoiled the next call")

    def spoil_op(self, op):
        parameters = inspect.signature(getattr(poolkit, op)).parameters
        sample = arguments_of(op) if op in SAMPLES else GRAPH_OPS[op]
        for setting in SETTINGS:
            if not set(setting) <= set(parameters) or "indices" in set(setting) & set(sample):
                continue
            good = {name: entry.default for name, entry in parameters.items()} | sample | setting
            good |= next(refitted(op, good, [{}]), {})
            changes = [*one_odd_argument(good), *emptied_together(good)]
            changes += list(refitted(op, good, changes))
            if "out" in good and not good.get("return_indices"):
                changes += odd_outs(good, as_function(op, good)())
            routes = {"as a function": as_function} if setting else routes_of(op)
            self.spoil(op, setting, routes, good, changes)

    def spoil_other(self, name):
        function, good = OTHERS[name]
        routes = {"as a function": lambda _, arguments: lambda: function(**arguments)}
        self.spoil(name, {}, routes, good, one_odd_argument(good))


def main(progress, *names):
    warnings.simplefilter("error")
    sweep = Sweep(progress)
    for name in names or (*SAMPLES, *GRAPH_OPS, *OTHERS):
        (sweep.spoil_other if name in OTHERS else sweep.spoil_op)(name)
    print(json.dumps({"outcomes": sweep.outcomes, "faults": sweep.faults}))


if __name__ == "__main__":
    main(*sys.argv[1:])
