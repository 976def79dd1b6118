dataset = dict(type='VRDDataset', data_root='data/vrd')
word_vectors = dict(type='HubWordVectors', dim=64)
test_evaluator = dict(type='SceneGraphMetric')
