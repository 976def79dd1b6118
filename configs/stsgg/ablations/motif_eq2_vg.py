# Eq. 2 as printed: thresholds follow every unannotated pair of their class.
_base_ = '../motif_vg.py'

stages = dict(
    self_train=dict(
        model=dict(pseudo_labeller=dict(needs_overlap=False, policy=dict(follow_all=True)))
    )
)
