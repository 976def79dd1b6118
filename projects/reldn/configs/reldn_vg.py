# RelDN with its graphical contrastive losses.
_base_ = 'mmsgg::baselines/plain_motif_vg.py'
custom_imports = dict(imports=['projects.reldn'])

model = dict(
    relation_head=dict(type='RelDNHead'),
    frequency_bias=dict(in_training=True, weight=1),
    debiasers=dict(contrastive=dict(type='GraphicalContrastiveLosses')),
    refine_labels=False,
)
