# No pretraining: the encoder stays at its random weights.
_base_ = [
    '../../_base_/default_sepir.py',
    '../../_base_/models/sepir.py',
    '../../_base_/stages/plain.py',
]
