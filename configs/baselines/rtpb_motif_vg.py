# Motif + RTPB (CB), without self-training.
_base_ = [
    '../_base_/default.py',
    '../_base_/models/motif.py',
    '../_base_/debiasing/rtpb.py',
    '../_base_/stages/plain.py',
]
