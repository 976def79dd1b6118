# The plain model, then the whole schedule again with the labels of its frozen copy.
stages = dict(
    pretrain=dict(),
    self_train=dict(
        model=dict(
            pseudo_labeller=dict(type='TeacherLabeller', strength=0.6, threshold=0.1),
            relation_loss=dict(conditional=True, beta=2.5),
        ),
        default_hooks=dict(checkpoint=dict(watch=None)),
    ),
)
# Training images without relations take part too. A COCO file or a folder can stand here instead.
unlabelled = True
