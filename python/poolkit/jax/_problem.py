"""What one use of poolkit's primitive computes: an op, or one of its derivatives."""

import dataclasses
import enum
import functools
from dataclasses import dataclass
from typing import Any

from .. import _core
from .._plan import Plan, plan


class Form(enum.Enum):
    """Each value lists the operands. A box op has the boxes and their indices after these.

    Every form is linear in its first operand, except the value of an op that takes maxima.
    """

    VALUE = "x"
    TANGENT = "dx, x"  # Only where the op takes maxima. Any other op is its own tangent.
    GRADIENT = "dy, and x where the op takes maxima"
    BOX_TANGENT = "dboxes, x"
    BOX_GRADIENT = "dy, x"
    ARGMAX = "x, of an adaptive maximum"


@dataclass(frozen=True)
class Problem:
    """It is hashable, as a primitive's parameters must be."""

    op: str
    """The forward op."""
    shape: tuple[int, ...]
    """The shape of x, without the mapped axes."""
    dtype: Any
    options: tuple[tuple[str, Any], ...] = dataclasses.field(compare=False)
    box_count: int | None = None
    form: Form = Form.VALUE
    mapped: int = 0
    """How many leading axes `vmap` has added to every operand and to the result."""
    _spelling: str = dataclasses.field(init=False)
    """Stands for the options in comparisons, or a NaN among them would compile on every call."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "_spelling", repr(self.options))

    def __repr__(self) -> str:
        return f"{self.form.name.lower()} of {self.forward}"

    def __getitem__(self, option: str) -> Any:
        """None for a number that has its default."""
        return dict(self.options).get(option)

    def but(self, **changes: Any) -> "Problem":
        return dataclasses.replace(self, **changes)

    def with_options(self, **changes: Any) -> "Problem":
        return self.but(options=tuple((dict(self.options) | changes).items()))

    def plan(self, op: str) -> Plan:
        """The plan of the forward op, or of one of its gradients."""
        boxes = None if self.box_count is None else (self.box_count, 4)
        return plan(op, self.shape, self.dtype, other_shape=boxes, **dict(self.options))

    @functools.cached_property
    def forward(self) -> Plan:
        return self.plan(self.op)

    @property
    def row(self) -> _core.OpRow:
        return _core.ops[self.op]

    @property
    def gradient_op(self) -> str:
        """The op that gives the gradient of x. For a rearrangement it is the inverse."""
        assert self.row.gradient is not None
        return self.row.gradient

    @property
    def layout(self) -> str:
        """A letter for each axis. The vectors of NCHW_VECT_C are a V."""
        return str(self["layout"]).replace("_VECT_C", "V")

    @property
    def has_boxes(self) -> bool:
        return self.box_count is not None

    @property
    def takes_maxima(self) -> bool:
        return self["mode"] not in (None, "avg") if self.has_boxes else self.row.reduction == "max"

    @property
    def result_shape(self) -> tuple[int, ...]:
        """Without the mapped axes."""
        if self.form is Form.GRADIENT:
            return self.shape
        return (
            (self.box_count or 0, 4)
            if self.form is Form.BOX_GRADIENT
            else self.forward.output_shape
        )

    @property
    def independent(self) -> list[int]:
        """The axes along which devices can share the work. A box may name any image."""
        letters = "" if self.has_boxes else "N" if self.row.family == "rearrange" else "NC"
        axes = enumerate(self.layout, self.mapped)
        return [*range(self.mapped), *(axis for axis, letter in axes if letter in letters)]

    def transposed(self) -> "Problem":
        """The transposed linear map, which takes the same operands after the first."""
        if self.row.family == "rearrange":
            return self.but(op=self.gradient_op, shape=self.result_shape)
        tangent = Form.TANGENT if self.takes_maxima else Form.VALUE
        pairs = {tangent: Form.GRADIENT, Form.BOX_TANGENT: Form.BOX_GRADIENT}
        pairs |= {second: first for first, second in pairs.items()}
        return self.but(form=pairs[self.form])
