"""Networks in PyTorch, as scikit-learn estimators."""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ImportError(
        "The neural and semi-supervised models need PyTorch. Install the extra `torch`, as in "
        '`pip install ".[torch]"` in a clone, or run `pip install torch`.'
    )
