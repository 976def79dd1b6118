# Word vectors that start at random.
_base_ = '../sepir_vg.py'

model = dict(word_vectors=dict(type='LearnedWordVectors', dim=64))
