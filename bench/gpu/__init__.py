"""The parts of gpu_compare.py. PyTorch holds the data and gives the reference results.

Each contender's module has `version()` and `routes(case)`.
"""
