# The lite model that looks at each pair, and labels objects from their names.
_base_ = [
    '../_base_/default_lite.py',
    '../_base_/detectors/owlvit.py',
    '../_base_/models/lite.py',
    '../_base_/stages/plain.py',
]

model = dict(features=dict(object_dim=32, region_dim=16))
