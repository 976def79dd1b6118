# Section 3.3: one constant threshold.
_base_ = '../motif_vg.py'

stages = dict(
    self_train=dict(
        model=dict(pseudo_labeller=dict(policy=dict(_delete_=True, type='ConstantThreshold')))
    )
)
