dataset = dict(type='VisualGenomeDataset', data_root='data/vg')
word_vectors = dict(type='HubWordVectors', dim=64)
test_evaluator = dict(type='SceneGraphMetric')
