# Motif + PCPL, without self-training.
_base_ = [
    '../_base_/default.py',
    '../_base_/models/motif.py',
    '../_base_/debiasing/pcpl.py',
    '../_base_/stages/plain.py',
]

default_hooks = dict(checkpoint=dict(watch='F@100'))
