# mmsgg's own head, for the highest recall.
_base_ = ['../_base_/default_lite.py', '../_base_/models/lite.py', '../_base_/stages/plain.py']
