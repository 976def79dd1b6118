# Table 6: thresholds start at 1.
_base_ = '../motif_resample_vg.py'

stages = dict(self_train=dict(model=dict(pseudo_labeller=dict(policy=dict(initial=1)))))
