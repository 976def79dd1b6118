# IMP + ST-SGG.
_base_ = ['imp_vg.py', 'mmsgg::_base_/stages/stsgg.py']
