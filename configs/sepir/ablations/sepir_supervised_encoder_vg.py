# No pretraining: the encoder learns from the labels, with the classifiers.
_base_ = [
    '../../_base_/default_sepir.py',
    '../../_base_/models/sepir.py',
    '../../_base_/stages/plain.py',
]

model = dict(relation_head=dict(train_encoder=True))
