"""The libraries that poolkit is timed against. Each module has `routes(case)`.

All but poolkit's own float32 also have `version()`.
"""
