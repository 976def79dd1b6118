# The same model, with rare predicates favoured as far as validation allows.
_base_ = 'lite_vg.py'

model = dict(debiasers=dict(balance=dict(type='RecallBalance', count_weight=0.3)))
stages = dict(
    tune=dict(
        type='TuneStage',
        tuning=dict(
            strengths=[0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1, 1.2, 1.4, 1.7, 2, 2.5, 3],
            k=50,
            keep=0.88,
        ),
    )
)
