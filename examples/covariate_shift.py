"""Foresee a model's accuracy on new customers, before any of their outcomes are known."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import nnklcpp as nk

rng = np.random.default_rng(0)
count = 4000


def customers(mean_age: float, channel_shares: list[float]) -> tuple[pd.DataFrame, np.ndarray]:
    """Who repays follows the same rule everywhere. Income tells little of the young and online."""
    age = rng.normal(mean_age, 10, count).round()
    channel = rng.choice(["branch", "phone", "web"], count, p=channel_shares)
    income = rng.normal(size=count)
    strength = np.where(age < 38, 0.5, 4) * np.where(channel == "web", 0.5, 1)
    repays = strength * income + rng.logistic(size=count) > 0
    return pd.DataFrame({"age": age, "channel": channel, "income": income}), repays


(training, outcomes), (validation, checked) = (customers(47, [0.6, 0.2, 0.2]) for _ in range(2))
live, unknown = customers(38, [0.3, 0.2, 0.5])
inputs = ["age", "income"]
model = LogisticRegression().fit(training[inputs], outcomes)

found = nk.importance_weights(validation, live)
foreseen = model.score(validation[inputs], checked, sample_weight=found.weights)
print(f"accuracy in validation: {model.score(validation[inputs], checked):.3f}")
print(f"foreseen with weights:  {foreseen:.3f}, from {found.effective_size:,.0f} effective rows")
print(f"found later, live:      {model.score(live[inputs], unknown):.3f}")
