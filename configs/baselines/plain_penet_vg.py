# PE-Net, without self-training.
_base_ = ['../_base_/default.py', '../_base_/models/penet.py', '../_base_/stages/plain.py']
