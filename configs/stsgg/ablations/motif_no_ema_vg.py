# Table 3: fixed thresholds per class.
_base_ = '../motif_resample_vg.py'

stages = dict(
    self_train=dict(
        model=dict(pseudo_labeller=dict(policy=dict(_delete_=True, type='ClassThresholds')))
    )
)
