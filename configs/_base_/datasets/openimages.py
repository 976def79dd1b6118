dataset = dict(type='OpenImagesCSVDataset', data_root='data/openimages')
word_vectors = dict(type='HubWordVectors', dim=64)
test_evaluator = dict(type='SceneGraphMetric', openimages=True)
