"""Replaces the nodes of pools, in a graph that holds both the forward and the backward pass."""

import operator
from collections.abc import Container, Sequence
from typing import Any

import torch
from torch._inductor import inductor_prims
from torch.fx import Graph, Node, map_arg

from ..._base.types import Options
from . import choice, ops, pools
from .pools import Pool

aten = torch.ops.aten

_MAX_COMPACT_TAPS = 255


def _retarget(node: Node, target: Any, *arguments: Any) -> None:
    """The node keeps its notes, such as whether checkpointing recomputes it.

    Its fake result keeps ATen's strides, which Inductor restores wherever the program can see them.
    """
    node.target, node.args, node.kwargs = target, arguments, {}


def _shape_of(x: Node) -> list[Any]:
    """Symbolic extents are read where x is made, so that the backward pass need not keep it."""
    after = x.graph.find_nodes(op="placeholder")[-1] if x.op == "placeholder" else x
    shape = list(x.meta["val"].shape)
    with x.graph.inserting_after(after):
        for axis, extent in enumerate(shape):
            if isinstance(extent, torch.SymInt):
                shape[axis] = x.graph.call_function(aten.sym_size.int, (x, axis))
                shape[axis].meta["val"] = extent
    return shape


def _results(node: Node, position: int) -> list[Node]:
    return [user for user in node.users if user.args[1] == position]


def _index_nodes(forward: Node) -> list[Node]:
    """The nodes that hold a max pool's indices."""
    results = _results(forward, 1)
    if forward.target is inductor_prims._low_memory_max_pool_with_offsets:
        return [indices for offsets in results for indices in offsets.users]
    return results


def _replace_max_pool(node: Node, x: Node, pool: Pool, readers: Sequence[Node]) -> None:
    """`readers` are the users of its indices, among which the gradients are replaced already."""
    graph, y = node.graph, node.meta["val"][0]
    old_indices, old_results = _index_nodes(node), _results(node, 1)
    if readers:
        gradient = ops.describe("max_pool_grad", pool.options)
        is_compact = pool.taps <= _MAX_COMPACT_TAPS and all(
            reader.target is ops.RUN and reader.args[3] == gradient for reader in readers
        )
        options: Options = pool.options | {"return_indices": True, "compact_indices": is_compact}
        _retarget(node, ops.RUN_WITH_INDICES, x, None, None, ops.describe(pool.op, options), [])
        with graph.inserting_after(node):
            indices = graph.call_function(operator.getitem, (node, 1))
        fake = torch.empty_like(y, dtype=torch.uint8 if is_compact else torch.int64)
        node.meta["val"], indices.meta = (y, fake), old_results[0].meta | {"val": fake}
        indices.meta.pop("tensor_meta", None)
        for old in old_indices:
            old.replace_all_uses_with(indices)
    else:
        _retarget(node, ops.RUN, x, None, None, ops.describe(pool.op, pool.options), [])
        node.meta["val"] = y
        for values in _results(node, 0):
            values.replace_all_uses_with(node)
            old_results.append(values)
    for old in dict.fromkeys(old_indices + old_results):
        graph.erase_node(old)


def _is_dequantized(x: Node) -> bool:
    """Inductor pools such a tensor in its quantized type."""
    return getattr(x.target, "namespace", None) == "quantized_decomposed"


def _replace_gradient(
    node: Node, arguments: Sequence[Any], pool: Pool, decomposed: Container[Any]
) -> None:
    dy, x = arguments[:2]
    # Where Inductor saves x it finds the mask of a ReLU from x, which is much faster than to save
    # the mask. So x is kept exactly where it would have been.
    kept = None if node.target in decomposed else x
    indices = arguments[-1] if pool.op == "max_pool_grad" else None
    _retarget(node, ops.RUN, dy, kept, indices, ops.describe(pool.op, pool.options), _shape_of(x))


def _after_convolutions(graph: Graph) -> set[Node]:
    found: set[Node] = set()
    for node in graph.nodes:
        if node.target is aten.convolution.default or not found.isdisjoint(node.all_input_nodes):
            found.add(node)
    return found


def replace_pools(graph: Graph, decomposed: Container[Any]) -> None:
    """`decomposed` has the ops that Inductor takes apart when it is on its own."""
    after_convolutions = _after_convolutions(graph)
    # Gradients come first, so that a forward op knows who reads its indices.
    for node in [node for node in reversed(graph.nodes) if node.target in pools.TARGETS]:
        # A pass of the user's may have added nodes without fake results.
        if any("val" not in each.meta for each in (node, *node.all_input_nodes)):
            continue
        arguments = pools.all_arguments(node.target, node.args, node.kwargs)
        pool = pools.read(node.target, map_arg(arguments, lambda value: value.meta["val"]))
        if pool is None:
            continue
        x, is_max_pool = arguments[1 if pool.is_gradient else 0], pool.op == "max_pool"
        if is_max_pool and _is_dequantized(x):
            continue
        readers = [user for i in _index_nodes(node) for user in i.users] if is_max_pool else []
        if not choice.gains(pool, bool(readers), x in after_convolutions):
            continue
        if is_max_pool:
            _replace_max_pool(node, x, pool, readers)
        elif pool.is_gradient:
            _replace_gradient(node, arguments, pool, decomposed)
        else:
            problem = ops.describe(pool.op, pool.options)
            _retarget(node, ops.RUN, x, None, None, problem, arguments[1] if pool.bins else [])
