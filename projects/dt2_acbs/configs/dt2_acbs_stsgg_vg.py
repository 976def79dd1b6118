# DT2-ACBS + ST-SGG, which self-trains the network before its classifiers are balanced.
_base_ = ['dt2_acbs_vg.py', 'mmsgg::_base_/stages/stsgg.py']
