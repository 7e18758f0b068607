import pytest

from nnklcpp._display import wording
from nnklcpp._tables.columns import DATES, DURATIONS, ZONED_DATES

MARCH = 1_709_251_200.0  # 2024-03-01


@pytest.mark.parametrize(
    ("value", "time", "text"),
    [
        (2400.4, None, "2,400"),
        (1_234_567.8, None, "1,234,568"),
        (-0.031249, None, "-0.0312"),
        (100.0, None, "100"),
        (9.999, None, "10"),
        (-0.0, None, "0"),
        (3e-150, None, "3e-150"),
        (MARCH, DATES, "2024-03-01"),
        (MARCH + 3660, ZONED_DATES, "2024-03-01 01:01 UTC"),
        (12_600.0, DURATIONS, "3.5 h"),
        (0.25, DURATIONS, "0.25 s"),
    ],
)
def test_numbers_and_times_are_legible(value, time, text):
    assert wording.number(value, time) == text


def test_only_none_and_all_read_as_0_and_100_percent():
    shares = [0, 3.1e-4, 0.054, 0.82, 0.9997, 1]
    expected = ["0%", "0.031%", "5.4%", "82%", "99.97%", "100%"]
    assert [wording.percent(share) for share in shares] == expected


@pytest.mark.parametrize(
    ("before", "after", "time", "text"),
    [
        (2400, 2880, None, "+20%, from 2,400 to 2,880"),
        (-2, 1.5, None, "+3.5, from -2 to 1.5"),
        (61.82, 61.79, None, "-0.049%, from 61.82 to 61.79"),
        (MARCH, MARCH + 3 * 86_400, DATES, "+3 days, from 2024-03-01 to 2024-03-04"),
    ],
)
def test_a_change_shows_its_size_and_two_different_ends(before, after, time, text):
    assert wording.change("median v", before, after, time) == f"median v {text}"


def test_labels_are_short_visible_and_on_one_line():
    levels = [None, "", "a\nb", "UA ", "联通"]
    assert [wording.label(level) for level in levels] == [
        "missing",
        "''",
        r"'a\nb'",
        "'UA '",
        "联通",
    ]
    assert len(wording.label("w" * 500)) == 60
