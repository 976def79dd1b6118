# Pairs with the same two labels are no negatives of each other.
_base_ = '../sepir_vg.py'

encoder_stages = dict(
    pretrain_encoder=dict(pretraining=dict(pretrainer=dict(mask_same_labels=True)))
)
