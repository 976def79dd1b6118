# Table 3: one rate for all classes.
_base_ = '../motif_resample_vg.py'

stages = dict(self_train=dict(model=dict(pseudo_labeller=dict(policy=dict(rate=0.5)))))
