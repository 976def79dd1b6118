dataset = dict(type='PSGDataset', data_root='data/psg')
word_vectors = dict(type='HubWordVectors', dim=64)
test_evaluator = dict(type='SceneGraphMetric')
