# Figure 6a: without location features.
_base_ = '../sepir_vg.py'

model = dict(relation_head=dict(use_location=False))
