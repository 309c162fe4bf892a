from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stream_app.events import distinct
from stream_app.events.spans import Spans

# Few letters and long shared beginnings, so that items differ in one byte, or only in size.
TEXTS = st.builds(
    lambda n, end: "x" * n + end, st.sampled_from([0, 7, 46]), st.text("a\0\né", max_size=3)
)


@given(st.lists(st.none() | TEXTS.map(str.encode), min_size=1), st.booleans())
def test_spans_are_numbered_as_a_dict_would(items, all_collide):
    golden = np.uint64(0) if all_collide else distinct._GOLDEN
    with patch.multiple(distinct, _FEW=0, _GOLDEN=golden):
        found, index = distinct.factorize(Spans.of(items), len(items))
    assert found == list(dict.fromkeys(items))
    assert [found[i] for i in index] == items


@given(st.lists(st.lists(TEXTS), min_size=1))
def test_a_pool_gives_its_texts_back(lists):
    pool = distinct.Pool()
    starts = [pool.add(texts) for texts in lists]
    found, index = pool.factorize()
    assert len(set(found)) == len(found)
    for start, texts in zip(starts, lists, strict=True):
        assert [found[i] for i in index[start : start + len(texts)]] == texts
