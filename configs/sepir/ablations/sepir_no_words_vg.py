# Figure 6b: without word features.
_base_ = '../sepir_vg.py'

model = dict(relation_head=dict(use_words=False))
