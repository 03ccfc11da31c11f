"""Pools the stem activations of a pretrained ResNet-18 with poolkit, and checks it against PyTorch.

Needs torch, timm and, without an image argument, scikit-image. The weights of
timm/resnet18.a1_in1k are downloaded from huggingface.co.
"""

import argparse
import importlib.resources
from pathlib import Path

import timm
import torch
from PIL import Image, ImageOps

import poolkit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", type=Path, help="default: scikit-image's cat")
    path = (
        parser.parse_args().image or importlib.resources.files("skimage") / "data" / "chelsea.png"
    )

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval().requires_grad_(False)
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    with Image.open(str(path)) as photograph:
        batch = prepare(ImageOps.exif_transpose(photograph).convert("RGB"))[None]
    stem = model.act1(model.bn1(model.conv1(batch)))

    # A PyTorch tensor goes in without a copy, and one comes out.
    pooled, indices = poolkit.max_pool(stem, 3, 2, 1, layout="NCHW", return_indices=True)
    expected, expected_indices = torch.nn.functional.max_pool2d(stem, 3, 2, 1, return_indices=True)
    print(f"stem {list(stem.shape)} pools to {list(pooled.shape)}")

    features = model.layer4(model.layer3(model.layer2(model.layer1(pooled))))
    logits = model.fc(poolkit.avg_pool(features, features.shape[2:], layout="NCHW").flatten(1))
    print("it shows:", timm.data.ImageNetInfo().index_to_description(int(logits.argmax())))

    checks = {
        "values": torch.equal(pooled, expected),
        "indices": torch.equal(indices, expected_indices),
        "logits": torch.allclose(logits, model(batch), atol=1e-4),
    }
    for name, agrees in checks.items():
        print(f"{name} {'match' if agrees else 'DIFFER from'} PyTorch")
    raise SystemExit(0 if all(checks.values()) else 1)


if __name__ == "__main__":
    main()
