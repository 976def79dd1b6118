# Table 6: thresholds start at those of the validation images.
_base_ = '../motif_resample_vg.py'

stages = dict(self_train=dict(model=dict(pseudo_labeller=dict(policy=dict(initial='validation')))))
