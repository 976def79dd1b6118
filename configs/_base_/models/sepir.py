_base_ = 'motif.py'

model = dict(
    features=dict(type='FrozenFeatures'),
    relation_head=dict(type='SePiRHead'),
    object_loss=dict(type='SoftmaxFocalLoss', alpha=0.25, gamma=2),
)
