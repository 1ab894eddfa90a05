"""Plain recurrent networks."""

from optuna_zoo.families._network import RecurrentFamily, supervised


class RNN(RecurrentFamily):
    name = "rnn"
    estimators = supervised("recurrent.RNN")
    highest_rate = 2e-2  # With no gates, its state blows up sooner than an LSTM's.
