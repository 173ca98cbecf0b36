"""A TF-IDF matrix of 50,000 documents by 100,000 words, against scikit-learn.

    python benchmarks/sparse.py

Words follow Zipf's law, and each of four topics favours 300 words of its own.
"""

import numpy as np
import scipy.sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.tree import DecisionTreeClassifier
from timing import best_time, compare

import rulegen

DOCUMENTS, WORDS, LENGTH, TOPICS = 50_000, 100_000, 100, 4


def corpus():
    random = np.random.default_rng(0)
    topics = random.integers(TOPICS, size=DOCUMENTS)
    zipf = 1 / np.arange(1, WORDS + 1)
    words = random.choice(WORDS, (DOCUMENTS, LENGTH), p=zipf / zipf.sum())
    own = random.choice(300, (DOCUMENTS, 6), p=zipf[:300] / zipf[:300].sum())
    words[:, :6] = 200 + own * TOPICS + topics[:, None]
    rows = np.arange(DOCUMENTS, dtype=np.int32).repeat(LENGTH)
    cells = (np.ones(words.size), (rows, words.ravel().astype(np.int32)))
    counts = scipy.sparse.csr_matrix(cells, (DOCUMENTS, WORDS))
    return TfidfTransformer().fit_transform(counts), topics


def run(x, y, depth):
    names = [f"word{i}" for i in range(WORDS)]
    options = {"algorithm": "cart", "prune": "none", "max_depth": depth, "names": names}
    rulegen.train(x[:100], y[:100], **options)  # compiles or loads the kernels
    ours, model = best_time(lambda: rulegen.train(x, y, **options))
    peer = DecisionTreeClassifier(max_depth=depth, random_state=0)
    compare(
        f"train, depth {depth or 'unlimited'}",
        ours,
        sklearn=best_time(lambda: peer.fit(x, y))[0],
    )
    ours = best_time(lambda: model.predict(x))[0]
    compare("  predict", ours, sklearn=best_time(lambda: peer.predict(x))[0])
    print(f"    {model.n_leaves} leaves against {peer.get_n_leaves()}")


if __name__ == "__main__":
    matrix, labels = corpus()
    for limit in (8, None):
        run(matrix, labels, limit)
