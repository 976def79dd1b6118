# SePiR's second step: the relational encoder, without relation labels.
encoder_stages = dict(
    pretrain_encoder=dict(
        type='EncoderStage',
        pretraining=dict(pretrainer=dict(type='SimCLR'), min_confidence=0.09, max_pairs=1024),
        train_dataloader=dict(batch_size=32),
        train_cfg=dict(epochs=10, min_iters=300, validations=3),
        optim_wrapper=dict(
            optimizer=dict(
                _delete_=True,
                type='mmpretrain.LARS',
                lr=0.02,
                momentum=0.9,
                weight_decay=1e-6,
                eta=0.05,
            ),
            paramwise_cfg=dict(custom_keys=dict(bias=dict(decay_mult=0, lars_exclude=True))),
        ),
        param_scheduler=[dict(type='ExponentialLR', gamma=0.9999, by_epoch=False)],
    )
)
