# No weights or results are listed: none of these has been trained on its full dataset.
Collections:
- Name: SePiR
  Paper:
    Title: Improving Predicate Representation in Scene Graph Generation by Self-Supervised Learning
  README: configs/sepir/README.md
Models:
- Name: sepir_barlow_twins_vg
  In Collection: SePiR
  Config: configs/sepir/ablations/sepir_barlow_twins_vg.py
- Name: sepir_byol_vg
  In Collection: SePiR
  Config: configs/sepir/ablations/sepir_byol_vg.py
- Name: sepir_learned_words_vg
  In Collection: SePiR
  Config: configs/sepir/ablations/sepir_learned_words_vg.py
- Name: sepir_masked_negatives_vg
  In Collection: SePiR
  Config: configs/sepir/ablations/sepir_masked_negatives_vg.py
- Name: sepir_moco_vg
  In Collection: SePiR
  Config: configs/sepir/ablations/sepir_moco_vg.py
- Name: sepir_no_location_vg
  In Collection: SePiR
  Config: configs/sepir/ablations/sepir_no_location_vg.py
- Name: sepir_no_words_vg
  In Collection: SePiR
  Config: configs/sepir/ablations/sepir_no_words_vg.py
- Name: sepir_random_encoder_vg
  In Collection: SePiR
  Config: configs/sepir/ablations/sepir_random_encoder_vg.py
- Name: sepir_simsiam_vg
  In Collection: SePiR
  Config: configs/sepir/ablations/sepir_simsiam_vg.py
- Name: sepir_supervised_encoder_vg
  In Collection: SePiR
  Config: configs/sepir/ablations/sepir_supervised_encoder_vg.py
- Name: encoder_images
  In Collection: SePiR
  Config: configs/sepir/encoder_images.py
- Name: sepir_labels10_vg
  In Collection: SePiR
  Config: configs/sepir/limited/sepir_labels10_vg.py
- Name: sepir_labels30_vg
  In Collection: SePiR
  Config: configs/sepir/limited/sepir_labels30_vg.py
- Name: sepir_labels5_vg
  In Collection: SePiR
  Config: configs/sepir/limited/sepir_labels5_vg.py
- Name: probe_pretrained_vg
  In Collection: SePiR
  Config: configs/sepir/probes/probe_pretrained_vg.py
- Name: probe_random_vg
  In Collection: SePiR
  Config: configs/sepir/probes/probe_random_vg.py
- Name: probe_raw_vg
  In Collection: SePiR
  Config: configs/sepir/probes/probe_raw_vg.py
- Name: sepir_resample_vg
  In Collection: SePiR
  Config: configs/sepir/sepir_resample_vg.py
- Name: sepir_reweight_vg
  In Collection: SePiR
  Config: configs/sepir/sepir_reweight_vg.py
- Name: sepir_rtpb_vg
  In Collection: SePiR
  Config: configs/sepir/sepir_rtpb_vg.py
- Name: sepir_stsgg_vg
  In Collection: SePiR
  Config: configs/sepir/sepir_stsgg_vg.py
- Name: sepir_vg
  In Collection: SePiR
  Config: configs/sepir/sepir_vg.py
