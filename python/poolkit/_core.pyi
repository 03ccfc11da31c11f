# Generated from python/binding. tests/python/test_stub.py says how.

from collections.abc import Callable, Sequence
from typing import Any

import numpy.typing


def initialize(errors: object, numpy: object, operand_type: object, value_type: object, dtype_names: dict) -> None: ...

def add_dtype(dtype: object, name: str) -> None: ...

def dlpack_access(capsule: object | None) -> str: ...

def import_dlpack(capsule: object) -> tuple[numpy.typing.NDArray[Any], int]: ...

def export_dlpack(array: object, code: int) -> Any: ...

def set_num_threads(threads: object | None) -> None: ...

def get_num_threads() -> int: ...

def run_count(op: object) -> int: ...

def version() -> str: ...

def cpu_target() -> str: ...

def cpu_targets() -> list[str]: ...

class OpInput:
    @property
    def name(self) -> str: ...

    @property
    def role(self) -> str:
        """One of data, data_or_shape, indices, boxes and mask."""

    @property
    def optional(self) -> bool: ...

class OpRow:
    """A row of src/ops/op_table.h, which explains the fields."""

    @property
    def name(self) -> str: ...

    @property
    def family(self) -> str:
        """
        One of window, rearrange, unpool, boxes, compare, where, gather and filter.
        """

    @property
    def reduction(self) -> str | None:
        """
        For the window family and its gradients: max, min, average or lp. The options reducer and select override it.
        """

    @property
    def inputs(self) -> list[OpInput]: ...

    @property
    def other_input(self) -> str:
        """The name of the input whose shape is other_shape, or an empty string."""

    @property
    def options(self) -> list[str]: ...

    @property
    def per_axis_options(self) -> list[str]: ...

    @property
    def moves_bits(self) -> bool: ...

    @property
    def never_rounds(self) -> bool: ...

    @property
    def takes_input_shape(self) -> bool: ...

    @property
    def bool_only(self) -> bool: ...

    @property
    def cpu_only(self) -> bool: ...

    @property
    def forward(self) -> str | None: ...

    @property
    def gradient(self) -> str | None: ...

    def reads_only_shape_of_x(self, options: dict, input_count: int) -> bool: ...

ops: dict[str, OpRow]

def op_name(name: object | None) -> str: ...

class Plan:
    @property
    def op(self) -> str: ...

    @property
    def problem(self) -> str: ...

    @property
    def dtype(self) -> str: ...

    @property
    def options(self) -> dict: ...

    @property
    def input_shape(self) -> tuple[int, ...]: ...

    @property
    def output_shape(self) -> tuple[int, ...]: ...

    @property
    def forward_shape(self) -> tuple[int, ...]: ...

    @property
    def padding(self) -> tuple: ...

    @property
    def kernel(self) -> str: ...

    @property
    def inputs(self) -> list: ...

    @property
    def output_count(self) -> int: ...

UNKNOWN_EXTENT: int = -1

def plan(op: object | None, shape: object | None, dtype: object | None, options: dict, other_shape: object | None = None) -> Plan: ...

def parse(text: str) -> tuple[str, tuple[int, ...] | None, str | None, tuple[int, ...] | None, dict[str, Any]]: ...

def plan_cache_counts() -> tuple[int, int]:
    """How many plans the cache holds, and how many it has been given so far."""

class View:
    """Memory that the caller keeps alive. See binding/call.h."""

    def __init__(self, address: int, dtype: object, shape: Sequence[int], strides: Sequence[int], device: int = -1) -> None: ...

    def at(self, arg: int, /) -> View:
        """A copy at another address, which is made faster than a new view."""

def call(op: str | Plan, inputs: Sequence[object], options: dict[str, Any] | None = None, out: object = None, check: object = True, allocate: Callable[..., tuple[object, object]] | None = None, stream: int = 0, executor: object = None, scratch: Callable[[int], tuple[object, int]] | None = None, indices_from_forward: bool = False) -> Any:
    """Runs an op. See binding/call.h."""

def exchange_serial(serial: bool) -> bool:
    """
    Sets whether this thread's calls run on it alone, and returns the old setting.
    """

def plan_for(op: str, inputs: object, options: dict) -> Plan:
    """The plan that `call` would run."""

def check_inputs(plan: object, inputs: object) -> None:
    """Raises what `call` would for these inputs, and runs nothing."""

def cuda_device_count() -> int: ...

def cuda_devices() -> list[int]: ...

def why_unavailable(device: int) -> str: ...

def cuda_index_of(name: object) -> int | None: ...

def import_from_cuda(capsule: object) -> tuple[object, int, tuple[int, ...], tuple[int, ...], int, int]: ...

def allocate_on_cuda(device: int, shape: tuple[int, ...], strides: tuple[int, ...], code: int, item_size: int) -> Any: ...

def copy_to_cuda(device: int, target: int, source: int, size: int, stream: int) -> None: ...

def copy_from_cuda(device: int, target: int, source: int, size: int, stream: int) -> None: ...

def synchronize(device: int, stream: int) -> None: ...

def order_streams(device: int, leader: int, follower: int) -> None: ...

def is_capturing(device: int, stream: int) -> bool: ...

def record_event(device: int, stream: int) -> Event: ...

class Event:
    def has_passed(self) -> bool: ...

    def wait(self) -> None: ...

class TorchRuntime:
    """PyTorch's threads and CUDA streams."""

    def __init__(self, library: bytes) -> None: ...

    @property
    def executor(self) -> object:
        """Its threads, as `call` takes them."""

    def current_stream(self, device: int) -> int:
        """
        The stream on which PyTorch would queue this thread's next op for that device.
        """

    def exchange_team_size(self, threads: int) -> int:
        """Sets the size of this thread's OpenMP teams, and returns the old size."""

class TorchKernels:
    """poolkit's kernels for ATen's ops."""

    def __init__(self, runtime: TorchRuntime, number_of: Callable[[str], int], cpu: int, cuda: int, above_devices: int) -> None:
        """See `KeyNumbers` in binding/torch/abi/dispatcher.h."""

    def replace(self, cpu: bool, cuda: bool) -> None:
        """See binding/torch/replace.h."""

    @staticmethod
    def signatures() -> dict[str, str]:
        """See binding/torch/replace.h."""

    @staticmethod
    def set_serves_all(serves_all: bool) -> None:
        """See binding/torch/serve.h."""

    @staticmethod
    def translation_count() -> int:
        """See binding/torch/serve.h."""

    @staticmethod
    def reraise() -> None:
        """See binding/torch/serve.h."""

class Value:
    @property
    def name(self) -> str: ...

    @property
    def dtype(self) -> str: ...

    @property
    def shape(self) -> tuple: ...

class Graph:
    def __init__(self) -> None: ...

    def placeholder(self, dtype: object | None, shape: object | None, node: tuple) -> Value: ...

    def constant(self, operand: list, node: tuple) -> Value: ...

    def zeros(self, op: object, dtype: object | None, shape: object | None, node: tuple) -> Value: ...

    def user_node(self, callbacks: object, has_gradient: bool, on_device: object | None, inputs: list, node: tuple) -> list[Value]: ...

    def add_output(self, value: Value, name: object | None) -> None: ...

    def find(self, name: object | None) -> Value: ...

    def inputs(self) -> list[Value]: ...

    def outputs(self) -> list[tuple[str, Value]]: ...

def add_op(op: str, inputs: list, options: dict, node: tuple) -> list[Value]: ...

def concat(values: list, axis: object | None, node: tuple) -> Value: ...

def reshape(x: Value, shape: object | None, zero_keeps: object | None, node: tuple) -> Value: ...

def transpose(x: Value, axes: object | None, node: tuple) -> Value: ...

def slice(x: Value, lists: dict, node: tuple) -> Value: ...

def cast(x: Value, dtype: object | None, node: tuple) -> Value: ...

def shape_of(x: Value, node: tuple) -> Value: ...

def stop_gradient(x: Value, node: tuple) -> Value: ...

def gradients(ys: list, xs: list, seeds: list) -> list[Value]: ...

def dtype_name(name: object) -> str: ...

def partial_shape(shape: object | None) -> tuple: ...

class Session:
    def __init__(self, graph: Graph, options: dict) -> None: ...

    def run(self, fetches: list, placeholders: list, feeds: list, stream: int, on_host: bool) -> list: ...

    def run_numpy(self, fetches: object | None, feeds: object | None) -> object: ...

    def explain(self, fetches: list, placeholders: list, feeds: list) -> tuple: ...

    def statistics(self) -> tuple: ...
