"""Long short-term memory networks."""

from optuna_zoo.families._network import RecurrentFamily, supervised
from optuna_zoo.families._registry import register


class LSTM(RecurrentFamily):
    name = "lstm"
    estimators = supervised("recurrent.LSTM")
    highest_rate = 3e-2


register(LSTM())
