# I-Trans: a first stage trains a teacher and relabels the training split.
label_stages = dict(
    relabel=dict(type='RelabelStage', relabeller=dict(type='IETrans', internal=0.7, external=0))
)
