# SePiR + reweighting by inverse frequency.
_base_ = [
    '../_base_/default_sepir.py',
    '../_base_/models/sepir.py',
    '../_base_/stages/pretrain_encoder.py',
    '../_base_/debiasing/reweight.py',
    '../_base_/stages/plain.py',
]

model = dict(debiasers=dict(reweight=dict(mean_one=True)))
