# GB-Net + ST-SGG.
_base_ = ['gbnet_vg.py', 'mmsgg::_base_/stages/stsgg.py']
