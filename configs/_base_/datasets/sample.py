# Synthetic scenes, drawn on first use.
dataset = dict(type='SampleDataset', data_root='work_dirs/sample')
word_vectors = dict(type='LearnedWordVectors', dim=32)
test_evaluator = dict(type='SceneGraphMetric')
