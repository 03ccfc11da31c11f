"""All that code for arrays knows about graphs: some arguments are symbolic, and record a call."""

from typing import Any


class Symbolic:
    """A tensor with a dtype and a shape but no elements. `Value` is the only subclass."""

    __slots__ = ()

    @property
    def dtype(self) -> str:
        raise NotImplementedError

    @property
    def shape(self) -> "SymbolicShape":
        raise NotImplementedError

    def _record(
        self,
        op: str,
        shape: object,
        dtype: str,
        options: dict[str, Any],
        inputs: list[Any],
        check: object,
        name: object,
    ) -> Any:
        """Adds a node for a call that has this value among its arguments. Returns its outputs."""
        raise NotImplementedError


class SymbolicShape(tuple[Any, ...]):
    """A shape that remembers its value, through which an op finds the unknown extents."""

    value: Symbolic

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)


def value_behind(shape: object) -> Any:
    """The symbolic value that a shape argument depends on, or None if all its extents are known."""
    if isinstance(shape, Symbolic):
        return shape
    return shape.value if isinstance(shape, SymbolicShape) and None in shape else None


_LISTS = frozenset(
    (
        "window",
        "strides",
        "dilation",
        "base_dilation",
        "window_dilation",
        "output_size",
        "crop_size",
    )
)


def symbolic_options(options: dict[str, Any]) -> dict[str, Any]:
    """The per-axis options that are given by symbolic values."""
    return {
        key: given
        for key, given in options.items()
        if key in _LISTS and isinstance(given, Symbolic)
    }
