# Graph R-CNN.
_base_ = 'mmsgg::baselines/plain_motif_vg.py'
custom_imports = dict(imports=['projects.graph_rcnn'])

model = dict(
    relation_head=dict(type='GraphRCNNHead'),
    frequency_bias=None,
    debiasers=dict(background=dict(type='BalancedBackground')),
)
