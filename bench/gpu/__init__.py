"""The GPU benchmarks. They are tests, so that pytest limits their time and outlives a crash.

PyTorch holds the data and gives the reference results. Each contender's module has `routes(case)`,
of which the fastest counts, and `--cases` selects it by its name.

A figure is the median of five samples of about 5 ms between two CUDA events. The device sleeps
while the host queues them, which hides Python's time, except for JAX, which has its own stream.

cuDNN and JAX save no indices, so they are absent from the forward cases that do. poolkit's gradient
from int64 indices allows for any in test_layers.py, whereas test_programs.py and the stage `quick`
promise those of the forward op.

Without a GPU, the same logic runs on the CPU with small shapes, and times nothing:

    build/venv/bin/python -m pytest bench/gpu --dry-run -k 'poolkit or programs'
"""
