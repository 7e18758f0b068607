"""Tables of numbered days, for the monitor's tests."""

import numpy as np
import pandas as pd


def days(columns, first=0, last=30):
    """`columns` gives a day's columns from its number."""
    tables = [pd.DataFrame({"day": day, **columns(day)}) for day in range(first, last)]
    return pd.concat(tables, ignore_index=True)


def shop(rng, n=400, effect=0.1):
    """One day's columns. The price follows from the size and the region."""
    size = rng.normal(rng.normal(0, effect), size=n)
    region = rng.integers(4, size=n)
    return {
        "region": np.array(["north", "south", "east", "west"])[region],
        "channel": rng.choice(["web", "shop", "phone"], n, p=[0.5, 0.3, 0.2]),
        "size": size,
        "price": 2400 * np.exp(0.5 * size + 0.1 * (region - 1.5) + rng.normal(0, 0.1, n)),
    }
