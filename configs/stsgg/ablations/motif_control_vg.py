# The control: both stages, and no pseudo-labels.
_base_ = '../motif_vg.py'

stages = dict(self_train=dict(model=dict(pseudo_labeller=None)))
