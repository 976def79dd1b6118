# The linear probe with no encoder, on the detector's features of the subject and the object.
_base_ = 'probe_random_vg.py'

model = dict(relation_head=dict(use_encoder=False))
