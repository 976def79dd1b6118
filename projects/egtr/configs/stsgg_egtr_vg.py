# EGTR + ST-SGG.
_base_ = ['egtr_vg.py', 'mmsgg::_base_/stages/stsgg.py']
