"""The libraries that poolkit is timed against. Each module has `version()` and `routes(case)`."""
