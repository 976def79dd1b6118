# The control: both stages, and no pseudo-labels.
_base_ = '../lite_self_train_vg.py'

stages = dict(self_train=dict(model=dict(pseudo_labeller=None)))
unlabelled = None
