# GB-Net with its class-balanced loss.
_base_ = 'mmsgg::baselines/plain_motif_vg.py'
custom_imports = dict(imports=['projects.gbnet'])

model = dict(
    relation_head=dict(type='GBNetHead'),
    frequency_bias=None,
    debiasers=dict(balance=dict(type='ClassBalancedWeights', beta=0.999)),
)
default_hooks = dict(checkpoint=dict(watch='F@100'))
