"""What each kind of generated column gives LightGBM's first trial on the learning half, from stored answers.

python benchmarks/generated.py --data path/to/data [--quick]
"""

from functools import partial
from pathlib import Path

import pandas as pd
from answers import answers_of
from datasets import half
from paired import summary
from replay import loss
from store import Store, options

from optuna_zoo.families._portfolio import learned

WITHOUT = {"arithmetic": False, "linear": False, "neighbours": False, "categories": "plain"}


def test_loss(data: Path, name: str, left_out: str | None) -> float:
    setting = dict(learned("lightgbm")[0][0]) | ({f"prep__{left_out}": WITHOUT[left_out]} if left_out else {})
    (answers,) = answers_of(data, name, "lightgbm", [setting])
    return loss(answers.test, answers.test_y)


def main() -> None:
    args = options(__doc__, quick="the ten smallest tables").parse_args()
    names = half(args.data, "learning")[: 10 if args.quick else None]
    keys = [(name, kind) for name in names for kind in (None, *WITHOUT)]
    found = Store("generated", args.minutes).map(partial(test_loss, args.data), keys)
    ratios = {kind: pd.Series({n: found[n, None] / found[n, kind] for n in names}) for kind in WITHOUT}
    print("The test loss with each kind, beside that without it, in percent\n")
    print(pd.DataFrame({kind: summary(each) for kind, each in ratios.items()}).T.to_string())


if __name__ == "__main__":
    main()
