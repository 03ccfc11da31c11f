"""The GPU benchmarks. They are tests, so that pytest limits their time and outlives a crash.

PyTorch holds the data and gives the reference results. Each contender's module has `routes(case)`.
"""
