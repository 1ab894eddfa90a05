"""Long short-term memory networks."""

from optuna_zoo.families._network import RecurrentFamily, supervised


class LSTM(RecurrentFamily):
    name = "lstm"
    estimators = supervised("recurrent.LSTM")
    highest_rate = 3e-2
