# Appendix C.2: the mean confidence on validation images, every 100 steps.
_base_ = '../motif_vg.py'

stages = dict(
    self_train=dict(
        model=dict(
            pseudo_labeller=dict(policy=dict(_delete_=True, type='ValidationMeanThresholds'))
        )
    )
)
