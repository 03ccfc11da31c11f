"""Times whole programs and single calls in SciPy and xarray, with poolkit enabled and without.

docs/performance.md describes the method.
"""

import adapters

HOSTS = {"Programs on": "science", "SciPy": "scipy", "xarray": "xarray"}

if __name__ == "__main__":
    adapters.main(HOSTS, __doc__, rounds=5)
