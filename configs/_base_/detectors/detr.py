# COCO's DETR, which downloads itself (167 MB). A first stage adapts its decoder to the dataset.
detector = dict(
    type='AdaptedDetr',
    net=dict(
        base='detr/detr_r50_8xb2-150e_coco.py',
        # Dropout on the attention weights would take a quarter of each step on a CPU.
        decoder=dict(layer_cfg=dict(self_attn_cfg=dict(dropout=0), cross_attn_cfg=dict(dropout=0))),
    ),
    source='facebook/detr-resnet-50',
    image_size=[480, 800],
    max_detections=50,
)
features = dict(type='CompactFeatures', object_dim=64, pair_dim=256, visual_gain=0.2)
head_defaults = dict(
    hidden_dim=96,
    position_dim=32,
    context_dropout=0.3,
    embed_dim=128,
    encoder_dim=256,
    relational_gain=0.2,
    pair_geometry=True,
)
model_defaults = dict(frequency_bias=dict(in_training=False, weight=0.3), refine_labels=False)
detector_stages = dict(
    detector=dict(
        type='DetectorStage',
        train_dataloader=dict(batch_size=8),
        train_cfg=dict(epochs=5, min_iters=200, validations=3),
        optim_wrapper=dict(
            optimizer=dict(lr=2e-4, weight_decay=1e-4),
            clip_grad=dict(max_norm=0.1),
            paramwise_cfg=dict(custom_keys=dict(fc_cls=dict(lr_mult=10))),
        ),
    )
)
