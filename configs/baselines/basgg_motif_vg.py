# Motif + BA-SGG, without self-training.
_base_ = ['../_base_/default.py', '../_base_/models/motif.py', '../_base_/stages/basgg.py']
