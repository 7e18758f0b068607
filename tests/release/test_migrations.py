"""The private classes that released pickles name can still be found."""

import pickle

import pytest

from nnklcpp._tasks import migrations


def unpickled_class(path):
    module, _, name = f"nnklcpp.{path}".rpartition(".")
    return pickle.loads(f"c{module}\n{name}\n.".encode())


@pytest.mark.parametrize("path", migrations.RELEASED_TUPLES)
def test_a_released_tuple_keeps_its_fields_or_gives_up_its_name(path):
    fields = migrations.RELEASED_TUPLES[path].split()
    assert list(unpickled_class(path)._fields[: len(fields)]) == fields
    assert unpickled_class(path)(*fields)[: len(fields)] == tuple(fields)


def test_a_removed_class_gets_a_stand_in(monkeypatch):
    monkeypatch.setattr(migrations, "RELEASED_TUPLES", {"_models.removed.Pair": "low high"})
    migrations.keep_released_names()
    assert unpickled_class("_models.removed.Pair")(1, 2).high == 2
