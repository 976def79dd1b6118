# SePiR, then self-training of its classifiers by ST-SGG.
_base_ = [
    '../_base_/default_sepir.py',
    '../_base_/models/sepir.py',
    '../_base_/stages/pretrain_encoder.py',
    '../_base_/stages/stsgg.py',
]
