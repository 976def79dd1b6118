# Eq. 1 as printed: three separate means.
_base_ = '../motif_vg.py'

stages = dict(self_train=dict(model=dict(relation_loss=dict(type='SeparateCrossEntropy'))))
