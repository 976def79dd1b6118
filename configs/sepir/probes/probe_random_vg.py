# The linear probe on an encoder that stays at its random weights.
_base_ = 'probe_pretrained_vg.py'

stages = dict(pretrain_encoder=None)
