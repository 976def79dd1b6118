# BGNN + IE-Trans, without self-training.
_base_ = [
    '../_base_/default.py',
    '../_base_/models/bgnn.py',
    '../_base_/debiasing/ietrans.py',
    '../_base_/stages/plain.py',
]

default_hooks = dict(checkpoint=dict(watch='F@100'))
