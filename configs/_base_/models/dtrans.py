_base_ = 'motif.py'

model = dict(relation_head=dict(type='DTransHead'))
