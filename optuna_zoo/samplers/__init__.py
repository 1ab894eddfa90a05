"""Search algorithms. They know nothing of models."""
