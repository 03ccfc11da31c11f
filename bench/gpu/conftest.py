import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--dry-run", action="store_true", help="tiny shapes on the CPU, and no times")


@pytest.fixture
def device(pytestconfig: pytest.Config) -> str:
    return "cpu" if pytestconfig.getoption("--dry-run") else "cuda"
