# Motif + bi-level resampling + ST-SGG, on Open Images V6.
_base_ = [
    '../_base_/default_oiv6.py',
    '../_base_/models/motif.py',
    '../_base_/debiasing/resample.py',
    '../_base_/stages/stsgg.py',
]

model = dict(task='sgdet', debiasers=dict(resample=dict(threshold=0.1, drop_rate=0.85)))
