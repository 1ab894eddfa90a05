"""Where a job can run: this process, worker processes or Dask. They know nothing of models."""
