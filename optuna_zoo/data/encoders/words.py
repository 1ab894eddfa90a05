"""Text as whole words and pairs of words, which standard ONNX operators can find too.

Those operators cannot look at single characters, and folding case needs a locale. So a string is only cut at
`SEPARATORS`, and a table lists the spellings of each word.
"""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from optuna_zoo.data.encoders.base import Encoder
from optuna_zoo.data.encoders.text import TfIdf
from optuna_zoo.data.reading import Cells
from optuna_zoo.data.schema import Feature

SEPARATORS = ' \n\r\t.,;:!?()"/-'
_WORD = re.compile(f"[^{re.escape(SEPARATORS)}]+")


def _words(text: str) -> list[str]:
    return _WORD.findall(text)


class Words(TfIdf):
    """As `TfIdf`, on words in place of hashes.

    Attributes:
        ids: For each spelling, the number of its word, from 1. An unknown word is 0.
        stride: More than any word's number.
        terms: Sorted. A word is its number, and a pair is `(first + 1) * stride + second`.
    """

    def __init__(self, cells: Cells, place: int, most: int) -> None:
        strings, codes = cells.distinct_strings(place)
        texts = [_words(text) for text in strings]
        rows: Counter[str] = Counter()
        for words, n_rows in zip(texts, np.bincount(codes, minlength=len(texts)).tolist(), strict=True):
            rows.update(dict.fromkeys(map(str.lower, words), n_rows))
        # Where numbers were replaced by "0", the file would see other words than these.
        has_lost_digits = cells.schema.columns[place].without_digits
        kept = [w for w, n in rows.most_common(most) if n > 1 and not (has_lost_digits and "0" in w)]
        numbers = {word: number for number, word in enumerate(sorted(kept), 1)}
        forms = {word for words in texts for word in words}
        forms |= {case(word) for word in numbers for case in (str.lower, str.upper, str.capitalize)}
        self.ids = {form: numbers[form.lower()] for form in sorted(forms) if form.lower() in numbers}
        self.stride = len(numbers) + 1
        terms, owners = self._terms(texts)
        distinct, places = np.unique(terms, return_inverse=True)
        self.terms = distinct[np.bincount(places, np.bincount(codes, minlength=len(texts))[owners]) > 1]
        super().__init__(cells, place, most)

    def _terms(self, texts: list[list[str]]) -> tuple[np.ndarray, np.ndarray]:
        """Return the known words and pairs of them in all texts, and the text of each."""
        ids = np.array([self.ids.get(word, 0) for words in texts for word in words], np.int64)
        owners = np.repeat(np.arange(len(texts)), list(map(len, texts)))
        paired = (owners[1:] == owners[:-1]) & (ids[1:] > 0) & (ids[:-1] > 0)
        pairs = (ids[:-1] + 1) * self.stride + ids[1:]
        return np.append(ids[ids > 0], pairs[paired]), np.append(owners[ids > 0], owners[1:][paired])

    def _ngrams(self, cells: Cells) -> tuple[sparse.csr_matrix, np.ndarray]:
        strings, codes = cells.distinct_strings(self.place)
        terms, owners = self._terms([_words(text) for text in strings])
        columns = self.terms.searchsorted(terms)
        known = columns < len(self.terms)
        known[known] = self.terms[columns[known]] == terms[known]
        flags = np.ones(known.sum(), bool), (owners[known], columns[known])
        return sparse.csr_matrix(flags, shape=(len(strings), len(self.terms))), codes


@dataclass(eq=False)
class WordCount(Encoder):
    """The log of the number of words, which is 0 for a gap."""

    place: int
    needs_scaling = True

    def fit(self, cells: Cells) -> None:
        self.features = [Feature(f"{cells.name(self.place)} (log word count)", self.place)]

    def transform(self, cells: Cells) -> np.ndarray:
        strings, codes = cells.distinct_strings(self.place)
        return np.log1p([len(_words(text)) for text in strings])[codes, None]
