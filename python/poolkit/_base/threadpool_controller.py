"""Lets threadpoolctl see and limit the library's pool. Importing this needs threadpoolctl 3.2."""

import ctypes

from threadpoolctl import LibController, register


class PoolkitController(LibController):  # type: ignore[misc]
    user_api = internal_api = "poolkit"
    # The second is the name after auditwheel adds a hash. Neither matches an adapter's library.
    filename_prefixes = ("libpoolkit.", "libpoolkit-")
    check_symbols = ("poolkit_set_num_threads",)

    def get_num_threads(self) -> int:
        return int(self.dynlib.poolkit_get_num_threads())

    def set_num_threads(self, num_threads: int) -> None:
        # A count below 1 changes nothing. It must not raise, since other pools accept it.
        self.dynlib.poolkit_set_num_threads(num_threads, None)

    def get_version(self) -> str:
        version = self.dynlib.poolkit_version
        version.restype = ctypes.c_char_p
        return str(version().decode())


register(PoolkitController)
