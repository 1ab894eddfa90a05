"""Results on disk, one line a job, so that a benchmark can stop and resume."""

import argparse
import json
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from joblib import Parallel, cpu_count, delayed, parallel_config

RUNS = Path(__file__).parent / "runs"
STORED = Path(__file__).parent / "stored"  # The peers' long runs. Delete a line to have it run again.


class Store:
    """Exits when `minutes` have passed; the same command then goes on from there."""

    def __init__(self, name: str, minutes: float) -> None:
        RUNS.mkdir(exist_ok=True)
        self.path = RUNS / f"{name}.jsonl"
        self._deadline = time.monotonic() + 60 * minutes
        paths = filter(Path.exists, [STORED / self.path.name, self.path])
        lines = [line for path in paths for line in path.read_text().splitlines()]
        self._results = {json.dumps(key): result for key, result in map(json.loads, lines)}

    def _keep(self, key: Iterable[Any], result: Any) -> None:
        self._results[json.dumps(list(key))] = result
        with self.path.open("a") as file:
            file.write(json.dumps([list(key), result]) + "\n")

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise SystemExit("This part's time is up. Run the same command again to go on.")

    def get(self, key: Iterable[Any], compute: Callable[[], Any]) -> Any:
        if (name := json.dumps(list(key))) not in self._results:
            self._check_time()
            self._keep(key, compute())
        return self._results[name]

    def map(
        self, function: Callable[..., Any], keys: list[tuple[Any, ...]], a_core: int = 1
    ) -> dict[tuple[Any, ...], Any]:
        """`function(*key)` for each key, with one thread each, and so many at a time on each core."""
        left = [key for key in keys if json.dumps(key) not in self._results]
        with parallel_config("loky", inner_max_num_threads=1):
            run = Parallel(a_core * cpu_count(), return_as="generator_unordered", batch_size=1)
            for key, result in run(delayed(lambda key: (key, function(*key)))(key) for key in left):
                self._keep(key, result)
                self._check_time()
        return {key: self._results[json.dumps(key)] for key in keys}


def options(doc: str | None, quick: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=doc)
    parser.add_argument("--data", type=Path, required=True, help="a folder of Parquet files and catalog.csv")
    parser.add_argument("--quick", action="store_true", help=quick)
    parser.add_argument("--minutes", type=float, default=40, help="stop after this long; run again to resume")
    return parser
