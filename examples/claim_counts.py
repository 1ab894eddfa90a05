"""Claim counts with an exposure: learn the yearly rate, and weight each policy by the time it was insured."""

import numpy as np
import pandas as pd

import optuna_zoo as oz

rng = np.random.default_rng(0)
size = 8000
policies = pd.DataFrame(
    {
        "age": rng.integers(18, 85, size),
        "power": rng.gamma(9, 7, size).round(),
        "area": rng.choice(["city", "town", "country"], size),
    }
)
true_rate = 0.12 * np.exp(1.2 * (policies.age < 26) + 0.5 * (policies.area == "city") + policies.power / 150)
years = rng.uniform(0.1, 1.0, size)
claims = rng.poisson(true_rate * years)

# The weighted Poisson deviance of the rates equals the deviance of the counts with an offset.
search = oz.tune(
    ["glm", "lightgbm"],
    policies,
    claims / years,
    sample_weight=years,
    scoring="neg_mean_poisson_deviance",
    n_trials=10,
    random_state=0,
    verbose=0,
)
expected = search.predict(policies) * years
print(search)
print(f"Expected over observed claims: {expected.sum() / claims.sum():.1f}")
