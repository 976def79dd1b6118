dataset = dict(type='RawVisualGenomeDataset', data_root='data/vg_raw')
word_vectors = dict(type='HubWordVectors', dim=64)
test_evaluator = dict(type='SceneGraphMetric')
