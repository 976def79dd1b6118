Collections:
- Name: OpenVocab
  README: configs/openvocab/README.md
Models:
- Name: openvocab_finetune
  In Collection: OpenVocab
  Config: configs/openvocab/openvocab_finetune.py
- Name: openvocab_pretrain
  In Collection: OpenVocab
  Config: configs/openvocab/openvocab_pretrain.py
