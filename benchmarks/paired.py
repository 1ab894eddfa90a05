"""Contenders on every table of a half, and the paired differences in their test loss from a peer's.

    python benchmarks/paired.py blend@10 --data path/to/data --peer path/to/another/checkout
    python benchmarks/paired.py auto@20 --data path/to/data --against lightgbm@20
    python benchmarks/paired.py blend@60 --data path/to/data --against lightgbm@10 svm@10 ridge@10
    python benchmarks/paired.py blend@10,blend_members=3 --data path/to/data --against blend@10
    python benchmarks/paired.py blend@60 --data path/to/data --against AutoGluon@300 --autogluon PYTHON

A setting is `blend`, `auto` or a family, with its seconds and any changed fields of `TimePolicy`. Each search
has one thread, and each core takes one. Results are stored by the content of the package, so a run resumes
and an unchanged peer is not run again.
"""

import argparse
import hashlib
import os
import subprocess
import sys
import time
import warnings
from ast import literal_eval
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from datasets import HALVES, half, held_out
from store import Store, options

HERE = Path(__file__).resolve().parents[1]


def summary(ratios: pd.Series) -> dict[str, object]:
    """Of each table's loss over its peer's, in percent. Below zero is better."""
    logs = 100 * np.log(ratios.astype(float)).sort_values()
    return {
        "tables": len(logs),
        "better": int((logs < 0).sum()),
        "mean": round(float(logs.mean()), 2),
        "standard error": round(float(logs.sem()), 2),
        "median": round(float(logs.median()), 2),
        "mean without the best": round(float(logs.iloc[1:].mean()), 2),
        "best": f"{logs.iloc[0]:+.1f} {logs.index[0]}",
        "worst": f"{logs.iloc[-1]:+.1f} {logs.index[-1]}",
    }


def contest(data: Path, python: Path | None, setting: str, name: str, seed: int) -> dict[str, object]:
    import peers
    from auto import autogluon

    import optuna_zoo as oz
    from optuna_zoo.scheduling import budget

    warnings.simplefilter("ignore")
    model, seconds, *changes = setting.replace("@", ",").split(",")
    split = held_out(data, name, seed)
    classes, start = split.task == "classification", time.monotonic()
    if model == "AutoGluon":
        tables = [split.X, split.test_X, split.y, split.test_y]
        return autogluon(python, tables, classes, int(seconds), groups=split.groups)
    if model in ("ridge", "logistic"):
        model = "logistic" if classes else "ridge"
    if model in oz.list_families() and model not in oz.list_families(split.task):
        return {"loss": np.nan}
    policy = budget.TimePolicy(**{k: literal_eval(v) for k, v in (each.split("=") for each in changes)})
    with mock.patch.object(budget, "TimePolicy", lambda: policy):
        search = oz.tune(
            "auto" if model == "blend" else model,
            split.X,
            split.y,
            groups=split.groups,
            task=split.task,
            scoring="neg_log_loss" if classes else None,
            ensemble=model == "blend",
            timeout=float(seconds),
            n_jobs=1,
            verbose=0,
            random_state=seed,
        )
    spent = time.monotonic() - start
    loss = peers.loss(search, split.test_X, split.test_y, classes)
    return {"loss": loss, "seconds": spent, "trials": len(search.study_.trials), "best": search.best_family_}


def results(args: argparse.Namespace, checkout: Path, setting: str) -> pd.DataFrame:
    """One contender's results by table. Those that are not stored are run, with the package on the path."""
    files = sorted(path for path in (checkout / "optuna_zoo").rglob("*") if path.suffix in (".py", ".json"))
    digest = hashlib.sha1(b"".join(map(Path.read_bytes, files))).hexdigest()[:10]
    store = Store("paired-" + (setting if "AutoGluon" in setting else f"{digest}-{setting}"), args.minutes)
    names = args.sets or half(args.data, args.half)[:: 7 if args.quick else args.every]
    found = store.map(partial(contest, args.data, args.autogluon, setting), [(n, args.seed) for n in names])
    return pd.DataFrame(list(found.values()), names)


def main() -> None:
    parser = options(__doc__, quick="every seventh table")
    parser.add_argument("settings", nargs="+", help="such as blend@10, auto@20 or lightgbm@10")
    parser.add_argument("--peer", type=Path, default=HERE, help="the checkout that the peer is imported from")
    parser.add_argument(
        "--against", nargs="+", help="the peer's setting, if not our first; of several, a table's best counts"
    )
    parser.add_argument("--autogluon", type=Path, help="the Python of an environment with autogluon.tabular")
    parser.add_argument("--half", choices=HALVES, default="learning", help="make choices only on the first")
    parser.add_argument("--every", type=int, default=1, help="2 for every second table by size, and so on")
    parser.add_argument("--sets", nargs="+", help="only these tables")
    parser.add_argument("--seed", type=int, default=0, help="of the split and the search")
    parser.add_argument("--contender", type=int, help=argparse.SUPPRESS)
    args = parser.parse_args()
    peers = [(args.peer.resolve(), setting) for setting in args.against or args.settings[:1]]
    contenders = [*peers, *((HERE, setting) for setting in args.settings)]
    if (HERE, args.settings[0]) in peers or not (args.peer / "optuna_zoo").is_dir():
        parser.error("Give another checkout of the package as --peer, or another setting as --against.")
    if args.contender is not None:
        results(args, *contenders[args.contender])
        return

    for number, (checkout, _) in enumerate(contenders):
        command = [sys.executable, *sys.argv, f"--contender={number}"]
        if status := subprocess.call(command, env=os.environ | {"PYTHONPATH": str(checkout)}):
            sys.exit(status)
    each_peer = pd.concat(results(args, *contender) for contender in peers)
    peer = each_peer.sort_values("loss").groupby(level=0).head(1)
    for setting in args.settings:
        ours = results(args, HERE, setting)
        ratios = ours.loss / peer.loss[ours.index]
        print(pd.concat({setting: ours, "peer": peer, "ratio": ratios}, axis=1).round(3).to_string())
        print(f"\nThe test loss of {setting} beside the peer's, in percent\n")
        print(pd.Series(summary(ratios)).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
