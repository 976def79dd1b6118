_base_ = 'motif.py'

model = dict(relation_head=dict(type='FrequencyHead'), frequency_bias=None, refine_labels=False)
