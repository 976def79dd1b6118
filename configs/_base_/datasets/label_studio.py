dataset = dict(type='LabelStudioDataset', data_root='data/label_studio')
word_vectors = dict(type='HubWordVectors', dim=64)
test_evaluator = dict(type='SceneGraphMetric')
