"""What lies past the limits of docs/semantics.md is refused at once, within 1 GB."""

import inspect
import re
from functools import partial

import numpy as np
import pytest

import capped
import poolkit
from odd_routes import routes_of
from samples import FILTERS, SAMPLES, arguments_of

BOUNDED = ("window", "strides", "dilation", "base_dilation", "window_dilation", "padding", "block")
VAST = 2**31


def calls_past_a_limit(op):
    """Changes to the op's sample, each with what its error must say."""
    sample = arguments_of(op)
    for name in set(() if op in FILTERS else BOUNDED) & set(
        inspect.signature(getattr(poolkit, op)).parameters
    ):
        yield {name: VAST}, f"{name} .*2147483647.* 2147483648"
    for name in {"output_size", "crop_size"} & set(sample):
        yield {name: VAST}, "overflows 63 bits"
        yield {name: 2**63}, "within 64 bits"
    if "input_shape" in sample:
        yield {"input_shape": (1,) * 9}, "9"
        yield {"input_shape": (1, 2**63, 2, 4)}, "within 64 bits"
        for samples in (0, 1):
            yield {"input_shape": (samples, 1, VAST, VAST)}, "overflows 63 bits"
    for name, array in SAMPLES[op].arrays.items():
        # A copy of it would not fit.
        shape = (2**30,) + (1,) * 8
        yield {name: np.broadcast_to(array.flat[0], shape)}, r"\b9\b|\[1073741824(, 1){8}\]"


def refuse_all():
    count = 0
    for op in SAMPLES:
        routes = routes_of(op)
        for change, message in calls_past_a_limit(op):
            for name, route in routes.items():
                label = f"{op} {name} with {list(change)}"
                with capped.at_once(label), pytest.raises(poolkit.InvalidArgumentError) as caught:
                    route(op, arguments_of(op) | change)()
                assert re.search(f"{op}: .*({message})", str(caught.value)), (label, caught.value)
                count += 1
    column, row = (np.broadcast_to(True, shape) for shape in ((2**32, 1), (2**32,)))
    wide = np.broadcast_to(0, (1,) * 5)
    for call, message in [
        (partial(poolkit.logical_and, column, row), "overflows 63 bits"),
        (partial(poolkit.gather, wide, wide), "8"),
        (partial(poolkit.Graph().placeholder, "uint8", [VAST] * 3), "overflows 63 bits"),
        (partial(poolkit.Graph().placeholder, "uint8", [None] * 9), "at most 8 axes"),
        (partial(poolkit.plan_from_string, f"where shape={VAST},{VAST},2"), "overflows 63 bits"),
    ]:
        with capped.at_once(call), pytest.raises(poolkit.InvalidArgumentError, match=message):
            call()
        count += 1
    print(f"\n{count} calls past a limit were refused")


def reach_the_limits():
    x = np.array([1.0, 5, 2, 4])
    with capped.at_once("the largest window"):
        for pool, expected in ((poolkit.max_pool, 5), (poolkit.avg_pool, 3)):
            assert pool(x, VAST - 1, 1, "same", layout="W").tolist() == [expected] * 4
        assert poolkit.reduce_window(x.reshape(4, *[1] * 7), "sum", (4, *[1] * 7)).item() == 12
    with capped.at_once("a vast result"), pytest.raises(MemoryError, match=r"^max_pool: "):
        poolkit.max_pool(x, 1, 1, VAST - 1, layout="W")


def test_what_is_past_a_limit_is_refused():
    capped.check(refuse_all)


def test_what_is_at_a_limit_is_served_or_runs_out_of_memory():
    capped.check(reach_the_limits)
