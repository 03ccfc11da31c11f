"""Writes samples of all that poolkit lets users store, with the results that it gives for them.

Usage: write_samples.py FOLDER

Commit 7e417f9 wrote v1/. Samples are never written again, since the tests exist to show that later
releases still read them. A new format version gets a new folder.
"""

import json
import pickle
import sys
from pathlib import Path

import ml_dtypes  # noqa: F401
import numpy as np
import torch

import poolkit
import poolkit.torch as pt

IMAGE = "shape=1,2,4,5 layout=NCHW"
WINDOW = "shape=1,5,6,1 layout=NHWC window=2,3 strides=2,1 padding=0:1,1 dilation=1,2"
WINDOW += " ceil_mode=true"
ROI = f"{IMAGE} other_shape=2,4 output_size=2,1"
CROP = f"{IMAGE} other_shape=2,4 crop_size=2,3"
NEAREST = f"{CROP} method=nearest extrapolation_value=-1.5"
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = ["float16", "bfloat16", "float32", "float64", "bool", *INTEGERS]


def with_gradient(op, *problems):
    return [f"{name} {problem}" for name in (op, f"{op}_grad") for problem in problems]


PROBLEMS = [
    *with_gradient("max_pool", WINDOW, f"{IMAGE} window=3 strides=2 padding=same"),
    *with_gradient("min_pool", WINDOW, "shape=3,2,3 layout=DHW window=2 padding=same_lower"),
    *(f"{op} {WINDOW} return_indices=true" for op in ("max_pool", "min_pool")),
    f"max_pool_grad_grad {WINDOW}",
    *with_gradient("avg_pool", f"{WINDOW} count_include_pad=true", f"{WINDOW} divisor=7"),
    *with_gradient("lp_pool", f"{WINDOW} p=1.5", "shape=2,6 layout=CL window=3 p=2"),
    *(f"max_pool shape=4 dtype={dtype} layout=W window=2 padding=valid" for dtype in DTYPES[:4]),
    *(f"min_pool shape=4 dtype={dtype} layout=W window=2" for dtype in INTEGERS),
    # No mean of nine integers lies halfway between two.
    "avg_pool shape=3,6 dtype=uint8 layout=HW window=3",
    *with_gradient("adaptive_max_pool", f"{IMAGE} output_size=3,2"),
    f"adaptive_max_pool {IMAGE} output_size=2 return_indices=true",
    *with_gradient("adaptive_avg_pool", f"{IMAGE} output_size=3,2"),
    *with_gradient("global_max_pool", IMAGE),
    *with_gradient("global_avg_pool", IMAGE),
    *with_gradient("max_unpool", "shape=1,2,2 layout=CHW output_size=4,5"),
    *(
        f"reduce_window shape=4,5 reducer={reducer} window=2,2 strides=1,3 padding=1:0,-1:2"
        " base_dilation=1,2 window_dilation=2,1"
        for reducer in ("max", "min", "sum")
    ),
    *(
        f"select_and_scatter shape=4,5 select={select} window=2,2 strides=1,2 padding=same"
        " window_dilation=2,1"
        for select in ("max", "min")
    ),
    *(f"depth_to_space shape=1,8,1,2 layout=NCHW block=2 mode={mode}" for mode in ("DCR", "CRD")),
    *(f"space_to_depth shape=1,2,4,2 layout=NHWC block=2 mode={mode}" for mode in ("DCR", "CRD")),
    "depth_to_space shape=1,4,1,1,4 dtype=int8 layout=NCHW_VECT_C block=2",
    *(
        f"space_to_depth shape=1,2,2,1 dtype={dtype} layout=NHWC block=2"
        for dtype in ("bool", "complex64", "complex128", "bytes4")
    ),
    *(f"crop_and_resize{end} {p}" for end in ("", "_grad_image") for p in (CROP, NEAREST)),
    f"crop_and_resize_grad_boxes {CROP} method=bilinear",
    *with_gradient(
        "roi_align",
        f"{ROI} aligned=true spatial_scale=2.5 sampling_ratio=3 mode=avg",
        f"{ROI} aligned=false spatial_scale=3 mode=max",
        f"{ROI} aligned=true spatial_scale=3 sampling_ratio=2 mode=onnx_max",
    ),
    "equal shape=2,3 other_shape=3 dtype=int32",
    "greater shape=2,3 other_shape=",
    "logical_and shape=2,3 other_shape=2,1 dtype=bool",
    "where shape=2,3 dtype=bool",
    "gather shape=3,4 other_shape=2 axis=1",
]

BOXES = [[0.125, 0.25, 0.875, 0.8125], [-0.25, 0.375, 0.75, 1.0]]


def sample_input(random, plan, name, dtype, shape):
    """Exact in every dtype, and without ties."""
    if name == "boxes":
        return np.array(BOXES, dtype)
    if name == "box_indices":
        return np.zeros(shape, dtype)
    if name == "indices":
        end = 4 if plan.op == "gather" else 20
        return random.permutation(end)[: np.prod(shape)].reshape(shape).astype(dtype)
    values = random.permutation(int(np.prod(shape))).reshape(shape)
    if dtype.startswith("bytes"):
        return values.astype("<u4").view("V4")
    return np.asarray(values % 3 > 0 if dtype == "bool" else values).astype(dtype)


def as_json(array):
    """Elements that JSON has no numbers for are stored as their bytes."""
    is_raw = array.dtype.kind == "c" or array.dtype.str == "|V4"
    values = array.tobytes().hex() if is_raw else array.ravel().tolist()
    name = "V4" if array.dtype.str == "|V4" else array.dtype.name
    return {"dtype": name, "shape": array.shape, "bytes" if is_raw else "values": values}


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def write_plans(folder):
    random, plans = np.random.default_rng(0), list(map(poolkit.plan_from_string, PROBLEMS))
    with (folder / "plans.jsonl").open("w") as file:
        for typed, plan in zip(PROBLEMS, plans, strict=True):
            inputs = [sample_input(random, plan, *description) for description in plan.inputs]
            sample = {
                "typed": typed,
                "printed": str(plan),
                "inputs": list(map(as_json, inputs)),
                "outputs": list(map(as_json, as_tuple(plan(*inputs)))),
            }
            print(json.dumps(sample, separators=(",", ":")), file=file)
    (folder / "plans.pickle").write_bytes(pickle.dumps(plans))


def modules():
    """With every option away from its default."""
    window = (2, 3), (2, 1), [(0, 1), 1]
    options = {"layout": "NCHW", "dilation": (1, 2), "ceil_mode": True}
    roi = {"spatial_scale": 2.5, "sampling_ratio": 3, "mode": "max", "check": False}
    crop = {"method": "nearest", "extrapolation_value": -1.5, "check": False}
    return [
        pt.MaxPool(*window, **options, return_indices=True),
        pt.MinPool(*window, **options, return_indices=True),
        pt.AvgPool(*window, **options, count_include_pad=True),
        pt.AvgPool(3, 2, "same", layout="NHWC", divisor=7),
        pt.AdaptiveMaxPool((3, 2), layout="NCHW", return_indices=True),
        pt.AdaptiveAvgPool(3, layout="NCHW"),
        pt.GlobalMaxPool(layout="NCHW"),
        pt.GlobalAvgPool(layout="NHWC"),
        pt.DepthToSpace(2, layout="NCHW", mode="CRD"),
        pt.SpaceToDepth(2, layout="NCHW", mode="CRD"),
        pt.RoiAlign((2, 1), layout="NCHW", aligned=True, **roi),
        pt.CropAndResize((2, 3), layout="NCHW", **crop),
    ]


class EveryCustomOp(torch.nn.Module):
    def forward(self, x, boxes, box_indices):
        ops, shape, boxed = torch.ops.poolkit, list(x.shape), (boxes, box_indices)
        window = ("NCHW", [2, 3], [2, 1], "", [0, 1, 1, 1], [1, 2], True)
        same = ("NCHW", [3], [2], "same", [], [1], False)
        bins, results = ("NCHW", [3, 2]), []
        for name, options in (
            ("max_pool", window),
            ("min_pool", same),
            ("adaptive_max_pool", bins),
        ):
            results += getattr(ops, f"{name}_with_indices")(x, *options)
            y = getattr(ops, name)(x, *options)
            results += [y, getattr(ops, f"{name}_grad")(x, y, *options)]
        y = ops.global_max_pool(x, "NCHW")
        results += [y, ops.global_max_pool_grad(x, y, "NCHW"), ops.max_pool_grad_grad(x, -x, *same)]
        for name, options in (
            ("avg_pool", (*window, True, None)),
            ("avg_pool", (*same, False, 7)),
            ("adaptive_avg_pool", bins),
            ("global_avg_pool", ("NCHW",)),
        ):
            y = getattr(ops, name)(x, *options)
            results += [y, getattr(ops, f"{name}_grad")(y, shape, *options)]
        results += [
            ops.depth_to_space(x, "NCHW", 2, "CRD"),
            ops.space_to_depth(x, "NCHW", 2, "DCR"),
        ]
        roi = (*bins, True, 2.5, 3)
        y = ops.roi_align(x, *boxed, *roi, "avg", True)
        results += [y, ops.roi_align_avg_grad(y, *boxed, shape, *roi, "avg", False)]
        results.append(ops.roi_align_max_grad(x, y, *boxed, *roi, "max", False))
        crop = (*bins, "bilinear", -1.5, True)
        y = ops.crop_and_resize(x, *boxed, *crop)
        results += [y, ops.crop_and_resize_grad_image(y, *boxed, shape, *crop)]
        return *results, ops.crop_and_resize_grad_boxes(x, y, *boxed, *crop)


def write_pytorch(folder):
    x = torch.from_numpy(np.random.default_rng(0).permutation(128)).reshape(2, 4, 4, 4).float()
    inputs = (x, torch.tensor(BOXES), torch.tensor([1, 0]))
    (folder / "modules.pickle").write_bytes(pickle.dumps(modules()))
    torch.save(modules(), folder / "modules.pt")

    batch = {0: torch.export.Dim("batch")}
    program = torch.export.export(EveryCustomOp(), inputs, dynamic_shapes=(batch, None, None))
    for node in program.graph.nodes:
        # It holds the paths of the machine that exported it.
        node.meta.pop("stack_trace", None)
    torch.export.save(program, folder / "program.pt2")

    arrays = {f"input {index}": tensor for index, tensor in enumerate(inputs)}
    for index, module in enumerate(modules()):
        takes_boxes = isinstance(module, (pt.RoiAlign, pt.CropAndResize))
        for part, result in enumerate(as_tuple(module(*inputs) if takes_boxes else module(x))):
            arrays[f"module {index} {part}"] = result
    arrays |= {f"program {index}": result for index, result in enumerate(program.module()(*inputs))}
    np.savez_compressed(folder / "pytorch_results.npz", **arrays)

    names = [name for name in torch._C._dispatch_get_all_op_names() if name.startswith("poolkit::")]
    schemas = [getattr(torch.ops.poolkit, name.split("::")[1]).default._schema for name in names]
    (folder / "schemas.txt").write_text("".join(sorted(f"{schema}\n" for schema in schemas)))


if __name__ == "__main__":
    write_plans(Path(sys.argv[1]))
    write_pytorch(Path(sys.argv[1]))
