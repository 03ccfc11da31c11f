"""The parts of gpu_compare.py. They reach poolkit through its C ABI, never through the package.

PyTorch holds the data and gives the reference results. Each peer's module has `version()` and
`routes(case)`.
"""
