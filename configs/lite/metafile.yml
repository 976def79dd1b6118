# No weights or results are listed: none of these has been trained on its full dataset.
Collections:
- Name: Lite
  README: docs/lite.md
Models:
- Name: lite_control_vg
  In Collection: Lite
  Config: configs/lite/ablations/lite_control_vg.py
- Name: lite_balanced_vg
  In Collection: Lite
  Config: configs/lite/lite_balanced_vg.py
- Name: lite_self_train_vg
  In Collection: Lite
  Config: configs/lite/lite_self_train_vg.py
- Name: lite_visual_vg
  In Collection: Lite
  Config: configs/lite/lite_visual_vg.py
- Name: lite_vg
  In Collection: Lite
  Config: configs/lite/lite_vg.py
