from optuna_zoo.samplers import MutationSampler

__all__ = ["MutationSampler"]
