import datetime as dt
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from nnklcpp._subgroups.rules import Condition, Rule
from nnklcpp._subgroups.subgroup import Heading, make_subgroup
from nnklcpp._tables.columns import DATES

HEADINGS = [Heading("carrier", ("UA", "AA", "DL")), Heading("age"), Heading("day", time=DATES)]
MARCH = 1_709_251_200.0
TABLE = pd.DataFrame(
    {
        "note": ["1,5"] * 5,  # which could not be read
        "day": pd.to_datetime(["2024-02-01"] * 4 + ["2024-03-01"]),
        "age": [55, 54, np.nan, 80, 60],
        "carrier": ["UA", "UA", "UA", None, "UA"],
    }
)


def subgroup_of(*conditions):
    change = "median age +20%, from 50 to 60"
    shares = {"x_share": 0.054, "y_share": 0.05, "pvalue": 0.001}
    return make_subgroup(Rule(conditions), HEADINGS, column=1, change=change, **shares)


SUBGROUP = subgroup_of(
    Condition(0, levels=(0.0, np.nan)),
    Condition(1, low=55.0),
    Condition(2, high=np.nextafter(MARCH - 60, 0)),
)


def test_conditions_are_in_the_users_terms():
    subgroup = subgroup_of(Condition(0, levels=(0.0,)), Condition(2, low=MARCH))
    assert subgroup.conditions == {"carrier": ["UA"], "day": (dt.datetime(2024, 3, 1), np.inf)}
    assert str(subgroup) == (
        "carrier = UA and day >= 2024-03-01 (5.4% of rows): median age +20%, from 50 to 60"
    )
    assert subgroup_of(Condition(1, 0.25, np.nextafter(0.5, 0))).rule == "0.25 <= age < 0.5"
    assert subgroup_of(Condition(1, high=1999.0)).rule == "age <= 1,999"


@pytest.mark.parametrize(
    "table", [TABLE, TABLE.astype({"carrier": "category"}), pl.from_pandas(TABLE)]
)
def test_mask_reads_the_rules_columns_of_any_frame(table):
    subgroup = pickle.loads(pickle.dumps(SUBGROUP))
    assert subgroup.mask(table).tolist() == [True, False, False, True, False]


def test_mask_names_a_column_that_is_lacking_or_retyped():
    with pytest.raises(ValueError, match="table lacks the column 'age'"):
        SUBGROUP.mask(TABLE.drop(columns="age"))
    with pytest.raises(TypeError, match="'age' of table holds categories"):
        SUBGROUP.mask(TABLE.assign(age="old"))


def test_to_dict_is_strict_json():
    conditions = json.loads(json.dumps(SUBGROUP.to_dict(), allow_nan=False))["conditions"]
    assert conditions["age"] == {"low": 55, "high": None}
    assert conditions["carrier"] == [None, "UA"]
