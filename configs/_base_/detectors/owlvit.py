# OWL-ViT, which finds any classes by their names and downloads itself (613 MB). Each image passes
# through it once, and a first stage adapts its scores to the dataset.
detector = dict(type='AdaptedOwl', source='google/owlvit-base-patch32')
features = dict(type='CompactFeatures', object_dim=64, pair_dim=256, visual_gain=0.25)
head_defaults = dict(
    hidden_dim=96,
    position_dim=32,
    context_dropout=0.3,
    embed_dim=128,
    encoder_dim=256,
    relational_gain=0.2,
    pair_geometry=True,
    visual_noise=0,
)
model_defaults = dict(frequency_bias=dict(in_training=False, weight=0.3), refine_labels=False)
detector_stages = dict(
    detector=dict(
        type='DetectorStage',
        train_dataloader=dict(batch_size=8),
        train_cfg=dict(epochs=4, min_iters=200, max_iters=5000, validations=1),
        # Adam's own decay, divided by the number of images, is a Gaussian prior on the weights.
        optim_wrapper=dict(
            _delete_=True,
            type='OptimWrapper',
            optimizer=dict(type='Adam', lr=0.04, weight_decay=1),
            decay_images=1,
        ),
    )
)
