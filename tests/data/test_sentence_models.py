"""Real sentence models, made on the spot."""

import numpy as np
import pytest

from optuna_zoo.data.encoders.sentences import load

library = pytest.importorskip("sentence_transformers")


def save(folder, vectors):
    import torch
    from sentence_transformers.models import StaticEmbedding
    from tokenizers import Tokenizer, models

    words = StaticEmbedding(Tokenizer(models.WordLevel({"?": 0, "good": 1}, "?")), torch.tensor(vectors))
    library.SentenceTransformer(modules=[words], device="cpu").save(folder)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_model_that_was_saved_anew_is_read_anew_in_single_precision():
    for vectors in (np.eye(2, dtype="float32"), np.full((2, 2), 3, dtype="float16")):
        save("model", vectors)
        embedding = load("model").encode(["good"])
        assert embedding.dtype == np.float32
        assert embedding.tolist() == vectors[1:].tolist()
