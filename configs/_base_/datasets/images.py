# A plain folder of images, for pretraining. Name it with --data-root.
dataset = dict(type='ImageFolderDataset', data_root='data/images')
word_vectors = dict(type='HubWordVectors', dim=64)
test_evaluator = None
