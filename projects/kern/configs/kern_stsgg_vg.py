# KERN + ST-SGG.
_base_ = ['kern_vg.py', 'mmsgg::_base_/stages/stsgg.py']
