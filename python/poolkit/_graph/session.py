"""Running graphs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, SupportsIndex, TypeAlias

from .. import _core
from .._base.errors import InvalidArgumentError, refusal, shown
from .._base.operand import Operand
from .._cuda.tensor import CudaView
from .explanation import ExplainedNode, Explanation
from .graph import Graph, Value
from .tensors import of_kind, ordered_stream, read_feed

Fetches: TypeAlias = Value | str | Sequence[Value | str] | None
Feeds: TypeAlias = Mapping[Any, Any] | None


@dataclass(frozen=True)
class SessionStatistics:
    """What `Session.statistics` returns."""

    cached_programs: int
    cache_hits: int
    cache_misses: int
    pooled_bytes: int
    """Memory for intermediate values that is kept for the next run."""


class Session:
    """Compiles a graph for the shapes that it is fed, and runs it.

    Any number of threads may run it at once. Leaving a `with` block closes it.

    Args:
        graph: It may still grow.
        inter_op_threads: How many nodes of one run may work side by side on the CPU. 0 means
            `get_num_threads()`.
        intra_op_threads: How many threads one node may use. 0 means the library's pool.
        device: "cpu", "cuda" or such as "cuda:1".
        rewrite: Whether to fold constants, merge duplicates and replace patterns. Results are equal
            either way.
        cache_size: How many combinations of fetches and feed shapes stay compiled.

    Example:
        >>> import poolkit
        >>> g = poolkit.Graph()
        >>> x = g.placeholder("int32", [None])
        >>> with poolkit.Session(g) as session:
        ...     session.run(poolkit.where(poolkit.equal(x, 1)), {x: [1, 2, 1]}).tolist()
        [[0], [2]]
    """

    __slots__ = ("__weakref__", "_graph", "_native")

    def __init__(
        self,
        graph: Graph,
        *,
        inter_op_threads: SupportsIndex = 0,
        intra_op_threads: SupportsIndex = 0,
        device: str = "cpu",
        rewrite: bool = True,
        cache_size: SupportsIndex = 64,
    ) -> None:
        if not isinstance(graph, Graph):
            raise refusal("Session", "graph", f"must be a Graph but is {shown(graph)}")
        options = {
            "inter_op_threads": inter_op_threads,
            "intra_op_threads": intra_op_threads,
            "device": device,
            "rewrite": rewrite,
            "cache_size": cache_size,
        }
        self._graph = graph
        self._native: _core.Session | None = _core.Session(graph._native, options)

    @property
    def graph(self) -> Graph:
        """The graph that it runs."""
        return self._graph

    def run(self, fetches: Fetches = None, feeds: Feeds = None) -> Any:
        """Computes the fetches and nothing else. It releases the GIL, and on CUDA it waits.

        Args:
            fetches: A value or its name, a list of them, or None for the graph's outputs.
            feeds: An array for each placeholder that the fetches need, by value or by name. It must
                have the placeholder's dtype. Plain numbers and lists are converted to it.

        Returns:
            An array for one fetch, and otherwise a list. They are row-major, of the kind of the
            first array that is fed and on its device, or else NumPy's.

        Raises:
            PoolkitError: Its `node` names the node or placeholder. Later runs are unaffected.
            NodeError: The function of a user's node raised the error that is its `__cause__`.
        """
        native = self._native or self._refuse_closed("run")
        if (found := native.run_numpy(fetches, feeds)) is not None:
            return found
        values = self._fetched("run", fetches)
        placeholders, operands = self._fed("run", feeds)
        model = next((operand for operand in operands if operand.source is not None), None)
        on_host = model is None or type(model.array) is not CudaView
        stream = ordered_stream(operands)
        natives = [value._native for value in values]
        tensors = native.run(natives, placeholders, operands, stream, on_host)
        results = [
            of_kind(tensor, value.dtype, model, operands)
            for tensor, value in zip(tensors, values, strict=True)
        ]
        return results[0] if isinstance(fetches, Value | str) else results

    def explain(self, fetches: Fetches = None, feeds: Feeds = None) -> Explanation:
        """The nodes, kernels, rewrites and peak memory of that run.

        Only the feeds' dtypes and shapes are read. A placeholder that is not fed keeps its shape.
        Kernel names are diagnostics, which may change in any release.
        """
        native = self._native or self._refuse_closed("explain")
        natives = [value._native for value in self._fetched("explain", fetches)]
        nodes, *rest = native.explain(natives, *self._fed("explain", feeds))
        return Explanation([ExplainedNode(*node) for node in nodes], *rest)

    def statistics(self) -> SessionStatistics:
        """How the cache of compiled programs has fared, and how much memory is kept."""
        return SessionStatistics(*(self._native or self._refuse_closed("statistics")).statistics())

    def close(self) -> None:
        """Frees the programs, memory and threads, once the runs in progress have returned."""
        self._native = None

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _refuse_closed(self, op: str) -> _core.Session:
        raise InvalidArgumentError(f"{op}: the session is closed", op)

    def _found(self, op: str, argument: str, key: object) -> Value:
        if isinstance(key, Value):
            return key
        if not isinstance(key, str):
            raise refusal(op, argument, f"must be given by values or their names, not {shown(key)}")
        try:
            return self._graph[key]
        except InvalidArgumentError:
            raise refusal(op, argument, f"name {shown(key)}, which the graph lacks") from None

    def _fetched(self, op: str, fetches: Fetches) -> list[Value]:
        if fetches is None:
            if outputs := self._graph.outputs:
                return list(outputs.values())
            raise refusal(op, "fetches", "are required, since the graph lists no outputs")
        keys = fetches if isinstance(fetches, list | tuple) else [fetches]
        return [self._found(op, "fetches", key) for key in keys]

    def _fed(self, op: str, feeds: Feeds) -> tuple[list[_core.Value], list[Operand]]:
        if feeds is None:
            return [], []
        if not isinstance(feeds, Mapping):
            raise refusal(op, "feeds", f"must map placeholders to arrays but are {shown(feeds)}")
        fed = [(self._found(op, "feeds", key), given) for key, given in feeds.items()]
        operands = [read_feed(value, value.name, given) for value, given in fed]
        return [value._native for value, _ in fed], operands
