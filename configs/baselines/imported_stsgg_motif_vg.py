# For the Motif checkpoints of torch-ST-SGG (docs/importing.md).
_base_ = [
    '../_base_/models/motif.py',
    '../_base_/datasets/vg.py',
    '../_base_/detectors/x101.py',
    '../_base_/stages/plain.py',
    '../_base_/default_runtime.py',
]

model = dict(relation_head=dict(joint_dim=2048))
