# EGTR on COCO's DETR, at widths that suit a CPU and a small dataset.
_base_ = [
    'mmsgg::_base_/default.py',
    'mmsgg::_base_/detectors/detr.py',
    'mmsgg::_base_/stages/plain.py',
]
custom_imports = dict(imports=['projects.egtr'])

detector = dict(type='AttentionDetr', frozen=True, max_detections=30)
features = dict(_delete_=True, type='GatedFeatures', role_dim=32, gain=0.1, geometry=True)
model = dict(
    type='EGTR',
    task='sgdet',
    relation_head=dict(type='EGTRHead', hidden_dim=64),
    frequency_bias=dict(type='FrequencyBias'),
    pair_sampler=dict(type='PairSampler'),
    relation_loss=dict(type='HardTripletLoss'),
)
train_dataloader = dict(batch_size=4)
train_cfg = dict(validations=3)
