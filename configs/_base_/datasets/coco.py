# COCO with relations. Name the folder with --data-root.
dataset = dict(type='CocoDataset', data_root='data/vg')
word_vectors = dict(type='HubWordVectors', dim=64)
test_evaluator = dict(type='SceneGraphMetric')
