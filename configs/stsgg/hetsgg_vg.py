# HetSGG + ST-SGG.
_base_ = ['../_base_/default.py', '../_base_/models/hetsgg.py', '../_base_/stages/stsgg.py']
