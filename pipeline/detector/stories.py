"""Which items retell one story in other words.

A rumour is posted many times over. With its retellings in different folds, a model that remembers it looks good out
of fold, and the detector would be calibrated for stories that it has already seen.
"""

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

# The cosine of two TF-IDF rows from which they count as one story.
ALIKE = 0.25
# Terms are compared from the rarest up, until they have paired each row with this many others: so time is linear.
PAIRS_A_ROW = 4000
ROWS_AT_ONCE = 1000


def find_stories(words: sparse.csr_matrix, groups: np.ndarray, largest: int) -> np.ndarray:
    """A story number for each row of `words`. A group stays whole, and a story has at most `largest` groups."""
    numbers = np.unique(groups, return_inverse=True)[1]
    members = sparse.csr_matrix((np.ones(len(numbers), dtype=np.float32), (numbers, np.arange(len(numbers)))))
    links = _links(normalize(members @ words))
    stories = np.full(links.shape[0], -1)
    # The most retold text takes its retellings. Following chains of links would join unrelated stories.
    for leader in np.argsort(-links.getnnz(axis=1), kind="stable"):
        if stories[leader] < 0:
            stories[leader] = leader
            own = slice(links.indptr[leader], links.indptr[leader + 1])
            nearest = links.indices[own][np.argsort(-links.data[own], kind="stable")]
            stories[nearest[stories[nearest] < 0][: max(largest - 1, 0)]] = leader
    return stories[numbers]


def _links(rows: sparse.csr_matrix) -> sparse.csr_matrix:
    """The cosines of ALIKE or more, leaving out the commonest terms."""
    uses = rows.getnnz(axis=0).astype(np.int64)
    order = np.argsort(uses, kind="stable")
    rare = rows[:, order[np.cumsum(np.square(uses[order])) <= PAIRS_A_ROW * rows.shape[0]]]
    columns, parts = rare.T.tocsr(), []
    for start in range(0, rows.shape[0], ROWS_AT_ONCE):
        cosines = rare[start : start + ROWS_AT_ONCE] @ columns
        cosines.data[cosines.data < ALIKE] = 0
        cosines.eliminate_zeros()
        parts.append(cosines.copy())
    return sparse.vstack(parts, format="csr")
