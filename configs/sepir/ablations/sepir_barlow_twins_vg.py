# Barlow Twins in place of SimCLR.
_base_ = '../sepir_vg.py'

encoder_stages = dict(pretrain_encoder=dict(pretraining=dict(pretrainer=dict(type='BarlowTwins'))))
