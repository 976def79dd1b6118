# Motif, without self-training, on Open Images V6.
_base_ = ['../_base_/default_oiv6.py', '../_base_/models/motif.py', '../_base_/stages/plain.py']

model = dict(task='sgdet')
