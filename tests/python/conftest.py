import pytest
from hypothesis import settings

import poolkit

# cuda/test_cuda.py runs these in a process of their own.
collect_ignore = ["cuda/on_emulator"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _restore_thread_count():
    threads = poolkit.get_num_threads()
    yield
    poolkit.set_num_threads(threads)


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
