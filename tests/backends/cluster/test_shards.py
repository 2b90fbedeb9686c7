import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from osnnd.backends.cluster.shards import Shard, ShardData, merge
from osnnd.core.gallery import Gallery
from osnnd.core.rules import make_rule
from osnnd.core.types import METRICS


@given(
    seed=st.integers(0, 2**32),
    rows=st.sampled_from([0, 1, 2, 5, 60]),
    classes=st.sampled_from([1, 2, 3, 60]),
    shards=st.sampled_from([1, 2, 3, 7]),
    unit=st.sampled_from([1, 2.0**-1074, 2.0**1022]),
    metric=st.sampled_from(METRICS),
    rule=st.sampled_from([make_rule("ratio", 0.8), make_rule("cv", 1.0), make_rule("local", 1.0)]),
)
def test_merged_shards_give_the_whole_gallerys_neighbours_ties_included(
    seed, rows, classes, shards, unit, metric, rule
):
    values = np.random.default_rng(seed).choice([-3, -1, 1, 2, 3], (rows + 20, 3)) * float(unit)
    gallery, queries = Gallery(values[:rows], np.arange(rows) % classes, metric), values[rows:]
    queries[0], queries[1, 0] = 0, np.nan

    parts = [
        Shard(ShardData.of(gallery, rule, first, shards)).search(queries) for first in range(shards)
    ]

    merged = merge(parts[::-1], gallery, rule, len(queries))
    np.testing.assert_equal(vars(merged), vars(rule.search(gallery, queries)))
