# SePiR + RTPB (CB).
_base_ = [
    '../_base_/default_sepir.py',
    '../_base_/models/sepir.py',
    '../_base_/stages/pretrain_encoder.py',
    '../_base_/debiasing/rtpb.py',
    '../_base_/stages/plain.py',
]
