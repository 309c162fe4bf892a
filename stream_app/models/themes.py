"""Themes: latent Dirichlet allocation with keys as documents and outcomes as words."""

from itertools import repeat

import numpy as np
from scipy.special import digamma

from stream_app.models.columns import Floats, Plain
from stream_app.models.model import Documents

SAMPLE = 1000  # keys
SAMPLE_CELLS = 50_000
_WORDS = 1500  # with the bound on their bytes, this keeps a fit of 50 themes under 500 KB
_WORD_BYTES = 150_000
_LONGEST = 10_000.0  # a key with more observations is scaled down, so it cannot be every theme


def fit(documents: Documents, themes: int) -> Plain | None:
    """The `labels` kept, each theme's Dirichlet `weights` over them, and its `share`."""
    from scipy.sparse import csr_matrix
    from sklearn.decomposition import LatentDirichletAllocation

    key, label, counts, labels = documents
    if len(np.unique(key)) < themes:
        return None
    counts = _shortened(documents)
    totals = np.bincount(label, counts, len(labels)).tolist()
    words = sorted(set(label.tolist()), key=lambda word: (-totals[word], labels[word]))[:_WORDS]
    spelled = np.cumsum([len(labels[word].encode()) for word in words])
    words = words[: np.searchsorted(spelled, _WORD_BYTES)]
    matrix = csr_matrix((counts, (key, label)), shape=(key[-1] + 1, len(labels)))[:, words]
    model = LatentDirichletAllocation(
        themes, max_iter=15, max_doc_update_iter=15, mean_change_tol=0.01, random_state=0
    )
    share = model.fit_transform(matrix).mean(axis=0)
    order = np.argsort(-share, kind="stable")
    return {
        "labels": [labels[word] for word in words],
        "weights": model.components_[order].astype(np.float32),
        "share": share[order],
    }


def _shortened(documents: Documents) -> Floats:
    lengths = np.bincount(documents.key, documents.counts)
    return documents.counts * (_LONGEST / np.maximum(lengths, _LONGEST))[documents.key]


class Themes:
    """A fit, ready to tell each key's share of each theme without scikit-learn."""

    def __init__(self, fitted: Plain) -> None:
        weights = fitted["weights"].astype(np.float64)
        self._position = {label: index for index, label in enumerate(fitted["labels"])}
        self._affinity = np.exp(digamma(weights) - digamma(weights.sum(axis=1, keepdims=True))).T

    def shares(self, documents: Documents, keys: int) -> Floats:
        """The variational step of Blei, Ng and Jordan (2003), for all keys at once."""
        themes = self._affinity.shape[1]
        words = np.fromiter(map(self._position.get, documents.labels, repeat(-1)), np.intp)
        word = words[documents.label]
        known = word >= 0
        key, counts = documents.key[known], _shortened(documents)[known]
        affinity = self._affinity[word[known]]  # (entries, themes)
        gamma = np.ones((keys, themes))
        for _ in range(50):
            if not len(key):
                break
            moving, starts, entry = np.unique(key, return_index=True, return_inverse=True)
            before = gamma[moving]
            # Convergence is judged per key, so that an answer does not depend on its company.
            for _ in range(4):
                weight = affinity * np.exp(digamma(gamma[moving]))[entry]
                weight *= (counts / (weight.sum(axis=1) + 1e-100))[:, None]
                gamma[moving] = np.add.reduceat(weight, starts) + 1 / themes
            going = (np.abs(gamma[moving] - before).max(axis=1) > 1e-3 * before.sum(axis=1))[entry]
            key, counts, affinity = key[going], counts[going], affinity[going]
        shares: Floats = gamma / gamma.sum(axis=1, keepdims=True)
        return shares
