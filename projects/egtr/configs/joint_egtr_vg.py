# EGTR, and then its decoder and head together, under the detection and the relation losses.
_base_ = 'egtr_vg.py'

stages = dict(
    joint=dict(
        model=dict(train_decoder=True),
        train_cfg=dict(epochs=1, validations=1),
        optim_wrapper=dict(optimizer=dict(lr=1e-3)),
    )
)
