stages = dict(pretrain=dict())
