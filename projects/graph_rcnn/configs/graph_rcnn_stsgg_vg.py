# Graph R-CNN + ST-SGG.
_base_ = ['graph_rcnn_vg.py', 'mmsgg::_base_/stages/stsgg.py']
