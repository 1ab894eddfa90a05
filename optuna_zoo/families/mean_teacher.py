"""Mean teacher: the targets come from an average of the student's weights."""

from optuna_zoo.families._semi_supervised import SemiSupervisedFamily, classifier
from optuna_zoo.space import Float, Space


class MeanTeacher(SemiSupervisedFamily):
    name = "mean_teacher"
    estimators = classifier("mean_teacher.MeanTeacher")
    own = Space(teacher_decay=Float(0.9, 0.995))
