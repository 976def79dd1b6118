# BGNN + ST-SGG.
_base_ = ['../_base_/default.py', '../_base_/models/bgnn.py', '../_base_/stages/stsgg.py']
