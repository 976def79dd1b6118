# Motif + bi-level resampling, without self-training.
_base_ = [
    '../_base_/default.py',
    '../_base_/models/motif.py',
    '../_base_/debiasing/resample.py',
    '../_base_/stages/plain.py',
]
