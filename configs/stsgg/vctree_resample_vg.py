# VCTree + bi-level resampling + ST-SGG.
_base_ = [
    '../_base_/default.py',
    '../_base_/models/vctree.py',
    '../_base_/debiasing/resample.py',
    '../_base_/stages/stsgg.py',
]
