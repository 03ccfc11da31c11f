"""What the workers have done so far, as lines of JSON, so that a crash loses no finished case."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

POOLKIT, COPY, COMPILED = "poolkit", "copy", "torch.compile"
# Each peer's module.
PEERS = {
    "cuDNN": "cudnn",
    "PyTorch": "pytorch",
    COMPILED: "inductor",
    "JAX": "xla",
    "torchvision": "vision",
}


@dataclass
class Entry:
    """An entry without a case is about the whole run."""

    case: str = ""
    using: str = ""
    """The contender that is about to run, and so is blamed if the worker gets no further."""
    notes: dict[str, str] = field(default_factory=dict)
    """Why a contender has no time."""
    machine: str = ""

    # The rest belongs to a case's last entry.
    done: bool = False
    problem: str = ""
    samples: dict[str, list[float]] = field(default_factory=dict)
    """Seconds per call in each round, for each contender's best route."""
    copy_share: float | None = None
    has_boxes: bool = False
    copy_bound: bool = False
    """Whether the target for the share of copy bandwidth applies."""


def case_name(name: str, channels_last: bool) -> str:
    return f"{name} {'last' if channels_last else 'first'}"


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path

    def add(self, entry: Entry) -> None:
        line = json.dumps({key: value for key, value in asdict(entry).items() if value})
        with self.path.open("a") as file:
            file.write(line + "\n")

    def entries(self) -> list[Entry]:
        # What follows the last newline is still being written.
        lines = self.path.read_text().split("\n")[:-1] if self.path.exists() else []
        return [Entry(**json.loads(line)) for line in lines]

    def finished(self) -> dict[str, Entry]:
        return {entry.case: entry for entry in self.entries() if entry.done}
