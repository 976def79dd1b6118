# The lite head, self-trained on unannotated pairs and on images without relations.
_base_ = ['../_base_/default_lite.py', '../_base_/models/lite.py', '../_base_/stages/teacher.py']
