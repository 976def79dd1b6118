dataset = dict(type='OpenImagesDataset', data_root='data/oiv6')
word_vectors = dict(type='HubWordVectors', dim=64)
test_evaluator = dict(type='SceneGraphMetric', openimages=True, group_sizes=[7, 8])
