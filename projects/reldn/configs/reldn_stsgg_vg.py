# RelDN + ST-SGG.
_base_ = ['reldn_vg.py', 'mmsgg::_base_/stages/stsgg.py']
