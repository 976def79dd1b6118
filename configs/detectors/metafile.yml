# No weights or results are listed: none of these has been trained on its full dataset.
Collections:
- Name: Detectors
  README: docs/detectors.md
Models:
- Name: conditional_detr_vg
  In Collection: Detectors
  Config: configs/detectors/conditional_detr_vg.py
- Name: detr_vg
  In Collection: Detectors
  Config: configs/detectors/detr_vg.py
- Name: x101_vg
  In Collection: Detectors
  Config: configs/detectors/x101_vg.py
