# SePiR: the detector, the relational encoder without relation labels, then the classifiers.
_base_ = [
    '../_base_/default_sepir.py',
    '../_base_/models/sepir.py',
    '../_base_/stages/pretrain_encoder.py',
    '../_base_/stages/plain.py',
]
