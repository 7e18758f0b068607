import numpy as np
import pytest

from nnklcpp._runtime.options import check_choice, check_flag, check_integer, check_real, check_seed


def test_numpy_scalars_become_python_values():
    checked = [
        check_integer(np.int16(3), "k"),
        check_real(np.float32(0), "floor", 0, 1, ends="[)"),
        check_flag(np.True_, "progress"),
        check_seed(np.uint8(4)),
    ]
    assert checked == [3, 0, True, 4]
    assert [type(value) for value in checked] == [int, float, bool, int]


@pytest.mark.parametrize(
    ("check", "arguments", "error", "message"),
    [
        (check_choice, (["nn"], "method", ("nn", "nng")), ValueError, 'one of "nn", "nng"'),
        (check_integer, (0, "k"), ValueError, "k must be an integer of at least 1; got 0"),
        (check_integer, (9, "k", 1, 5), ValueError, "from 1 to 5"),
        (check_integer, (2.0, "k"), TypeError, "got 2.0"),
        (check_integer, (True, "k"), TypeError, "got True"),
        (check_real, (1, "level", 0, 1), ValueError, r"level must be a number in \(0, 1\)"),
        (check_real, (np.nan, "df"), ValueError, "got nan"),
        (check_real, ("1", "df"), TypeError, "got '1'"),
        (check_flag, ("no", "progress"), TypeError, "True or False"),
        (check_seed, (-1,), ValueError, "rng must be"),
        (check_seed, (0.5,), TypeError, "rng must be"),
    ],
)
def test_errors_list_what_is_allowed(check, arguments, error, message):
    with pytest.raises(error, match=message):
        check(*arguments)
