dataset = dict(type='GQADataset', data_root='data/gqa')
word_vectors = dict(type='HubWordVectors', dim=64)
test_evaluator = dict(type='SceneGraphMetric')
