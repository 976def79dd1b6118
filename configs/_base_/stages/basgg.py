# BA-SGG: the plain model, then its last layers again, on balanced labels.
stages = dict(
    pretrain=dict(),
    balance=dict(
        model=dict(
            debiasers=dict(
                undersample=dict(type='Undersampling', frequent=0.3, limit=2000),
                semantic=dict(type='SemanticAdjustment'),
            ),
            fine_tune=True,
        ),
        debiasing=dict(frequency_bias=dict(in_training=True, dropout=0.3)),
        default_hooks=dict(checkpoint=dict(watch='F@100')),
    ),
)
