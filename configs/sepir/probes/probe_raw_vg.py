# The linear probe with no encoder, on the detector's features of the subject and the object.
_base_ = 'probe_pretrained_vg.py'

stages = dict(pretrain_encoder=None)
model = dict(relation_head=dict(use_encoder=False))
