"""Runs a `where`, a pool on a batch of 1 and of 0, and the `where` again, in one session.

In TensorFlow on a GPU, the empty batch left an error pending, for which the last `where` failed.
"""

import argparse

import numpy as np

import poolkit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="cpu, cuda or such as cuda:1")
    device = parser.parse_args().device

    g = poolkit.Graph()
    x = g.placeholder("float32", [None, 4, 4, 1], name="x")
    y = g.placeholder("float32", [None], name="y")
    pooled = poolkit.max_pool(x, 2, 1, "same", layout="NHWC")
    ones = poolkit.where(poolkit.equal(y, 1))

    with poolkit.Session(g, inter_op_threads=1, device=device) as session:
        print("where:", session.run(ones, {y: [1, 2, 3, 4]}).tolist())
        for batch in (1, 0):
            result = session.run(pooled, {x: np.zeros((batch, 4, 4, 1), np.float32)})
            print(f"max_pool on a batch of {batch}: shape", list(result.shape))
        print("where:", session.run(ones, {y: [1, 2, 3, 4]}).tolist())


if __name__ == "__main__":
    try:
        main()
    except poolkit.PoolkitError as error:
        raise SystemExit(f"empty_batch: {error}") from None
