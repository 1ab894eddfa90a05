"""From a CSV file with free text, typed dates and typed amounts to predictions, with no cleaning."""

import io

import numpy as np
import pandas as pd

import optuna_zoo as oz


def made_up_tickets(rows: int = 1000) -> io.StringIO:
    """A help desk's export. Angry messages, large orders and late complaints end in a refund."""
    rng = np.random.default_rng(0)
    angry = rng.random(rows) < 0.4
    things = rng.choice(["lamp", "kettle", "chair", "printer", "jacket", "tent"], rows)
    bad = rng.choice(["arrived broken", "stopped working", "is not what I ordered", "smells burnt"], rows)
    fine = rng.choice(["needs a manual", "came early", "is lovely", "could use a spare part"], rows)
    endings = rng.choice(["please reply", "what now?", "thanks", "call me today", "see the photo"], rows)
    ordered = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, rows), "D")
    wait = rng.integers(1, 30, rows)
    price = rng.lognormal(5.5, 1, rows)
    odds = 4 * angry + np.log(price) + wait / 6 - 10 + rng.logistic(size=rows) / 2
    tickets = {
        "No.": range(1, rows + 1),
        "message": [
            f"The {a} {b}, {c}" for a, b, c in zip(things, np.where(angry, bad, fine), endings, strict=True)
        ],
        "ordered": ordered.strftime("%d.%m.%Y"),
        "written": (ordered + pd.to_timedelta(wait, "D")).strftime("%d %b %Y"),
        "price": [f"${amount:,.2f}" for amount in price],
        "store": rng.choice([101, 205, 317], rows),
        "refunded": np.where(odds > 0, "yes", "no"),
    }
    return io.StringIO(pd.DataFrame(tickets).to_csv(index=False))


X = pd.read_csv(made_up_tickets())  # Or the path of your own file.
y = X.pop("refunded")

search = oz.tune("lightgbm", X, y, columns={"store": "category"}, n_trials=6, test_size=0.2, random_state=0)

print(search)
print(search.column_kinds_)
print(search.feature_importances_.nlargest(3))

ticket = {
    "message": "My blender arrived broken!",
    "ordered": "01.02.2024",
    "written": "25 Feb 2024",
    "price": "$1,200.50",
    "store": 205,
}
print("Refund:", search.predict(ticket)[0])
