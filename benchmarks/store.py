"""Results on disk, one line a job, so that a benchmark can stop and resume."""

import json
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

RUNS = Path(__file__).parent / "runs"


class Store:
    """Exits when `minutes` have passed; the same command then goes on from there."""

    def __init__(self, name: str, minutes: float) -> None:
        RUNS.mkdir(exist_ok=True)
        self.path = RUNS / f"{name}.jsonl"
        self._deadline = time.monotonic() + 60 * minutes
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        self._results = {json.dumps(key): result for key, result in map(json.loads, lines)}

    def get(self, key: Iterable[Any], compute: Callable[[], Any]) -> Any:
        key = list(key)
        if (name := json.dumps(key)) not in self._results:
            if time.monotonic() > self._deadline:
                raise SystemExit("This part's time is up. Run the same command again to go on.")
            self._results[name] = compute()
            with self.path.open("a") as file:
                file.write(json.dumps([key, self._results[name]]) + "\n")
        return self._results[name]
