# Motif with mmsgg's own pseudo-labeller in place of the paper's.
_base_ = [
    '../../_base_/default.py',
    '../../_base_/models/motif.py',
    '../../_base_/stages/teacher.py',
]

stages = dict(self_train=dict(model=dict(pseudo_labeller=dict(strength=0.8))))
