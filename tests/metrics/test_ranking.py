import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, ndcg_score

from branchmark.model.chat import Reply
from branchmark.model.test import Test
from tests.metrics.scoring import measure

DOCUMENTS = list("abcdefgh")


def ranked(kind, retrieved, sources, **fields):
    return measure(kind, Reply("An answer", context=retrieved), test=Test(prompt="q", sources=tuple(sources)), **fields)


@given(
    st.permutations(DOCUMENTS), st.sets(st.sampled_from(DOCUMENTS), min_size=1), st.integers(1, 8), st.integers(0, 8)
)
def test_they_agree_with_scikit_learn(order, sources, k, returned):
    relevant, scores = [name in sources for name in order], -np.arange(len(order))
    # Where fewer than k came back, the places left over hold nothing relevant.
    padded = [*relevant[:returned], *[False] * k, *relevant[returned:]]
    ndcg = ndcg_score([padded], [-np.arange(len(padded))], k=k)
    assert ranked("ndcg", order[:returned], sources, k=k).value == pytest.approx(ndcg)
    precision = average_precision_score(relevant[:k], scores[:k]) if any(relevant[:k]) else 0
    assert ranked("context_precision", order, sources, k=k).value == pytest.approx(precision)


def test_a_source_gains_once_and_each_of_its_chunks_is_precise():
    chunks = ["a: one", "a: two", "c: three"]
    assert ranked("ndcg", chunks, "ab").value == pytest.approx(1 / (1 + 1 / np.log2(3)))
    assert ranked("context_precision", chunks[::-1], "ab").value == pytest.approx((1 / 2 + 2 / 3) / 2)
    assert ranked("ndcg", ["both red and blue"], ["red", "blue"], match="passage", threshold=1).passed
