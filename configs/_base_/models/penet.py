_base_ = 'motif.py'

model = dict(relation_head=dict(type='PENetHead'), frequency_bias=None)
