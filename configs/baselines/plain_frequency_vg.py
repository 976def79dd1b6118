# The frequency baseline. Its steps train only an object classifier, where SGCls needs one.
_base_ = ['../_base_/default.py', '../_base_/models/frequency.py', '../_base_/stages/plain.py']
