import gc

import pytest

from rulegen.tree.bulk import many, uncollected
from rulegen.tree.nodes import ThresholdSplit


def test_many_makes_what_the_constructor_does():
    made = many(ThresholdSplit, [0, 1], iter([0.5, 2.0]), [1, 0])
    assert made == [ThresholdSplit(0, 0.5, 1), ThresholdSplit(1, 2.0, 0)]


def test_the_collector_is_left_as_it_was():
    frozen = gc.get_freeze_count()
    with pytest.raises(KeyError), uncollected():
        with uncollected():
            kept = [[] for _ in range(60_000)]
        assert kept and not gc.isenabled()
        raise KeyError
    assert gc.isenabled() and gc.get_freeze_count() == frozen
