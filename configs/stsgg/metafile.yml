# No weights or results are listed: none of these has been trained on its full dataset.
Collections:
- Name: ST-SGG
  Paper:
    Title: Adaptive Self-training Framework for Fine-grained Scene Graph Generation
  README: configs/stsgg/README.md
Models:
- Name: bgnn_no_class_momentum_vg
  In Collection: ST-SGG
  Config: configs/stsgg/ablations/bgnn_no_class_momentum_vg.py
- Name: bgnn_no_ema_vg
  In Collection: ST-SGG
  Config: configs/stsgg/ablations/bgnn_no_ema_vg.py
- Name: motif_adaptive_vg
  In Collection: ST-SGG
  Config: configs/stsgg/ablations/motif_adaptive_vg.py
- Name: motif_constant_vg
  In Collection: ST-SGG
  Config: configs/stsgg/ablations/motif_constant_vg.py
- Name: motif_control_vg
  In Collection: ST-SGG
  Config: configs/stsgg/ablations/motif_control_vg.py
- Name: motif_eq1_vg
  In Collection: ST-SGG
  Config: configs/stsgg/ablations/motif_eq1_vg.py
- Name: motif_eq2_vg
  In Collection: ST-SGG
  Config: configs/stsgg/ablations/motif_eq2_vg.py
- Name: motif_frequency_weighted_vg
  In Collection: ST-SGG
  Config: configs/stsgg/ablations/motif_frequency_weighted_vg.py
- Name: motif_initial_one_vg
  In Collection: ST-SGG
  Config: configs/stsgg/ablations/motif_initial_one_vg.py
- Name: motif_initial_validation_vg
  In Collection: ST-SGG
  Config: configs/stsgg/ablations/motif_initial_validation_vg.py
- Name: motif_initial_zero_vg
  In Collection: ST-SGG
  Config: configs/stsgg/ablations/motif_initial_zero_vg.py
- Name: motif_no_class_momentum_vg
  In Collection: ST-SGG
  Config: configs/stsgg/ablations/motif_no_class_momentum_vg.py
- Name: motif_no_ema_vg
  In Collection: ST-SGG
  Config: configs/stsgg/ablations/motif_no_ema_vg.py
- Name: motif_per_class_vg
  In Collection: ST-SGG
  Config: configs/stsgg/ablations/motif_per_class_vg.py
- Name: motif_teacher_vg
  In Collection: ST-SGG
  Config: configs/stsgg/ablations/motif_teacher_vg.py
- Name: motif_validation_mean_vg
  In Collection: ST-SGG
  Config: configs/stsgg/ablations/motif_validation_mean_vg.py
- Name: bgnn_gsl_vg
  In Collection: ST-SGG
  Config: configs/stsgg/bgnn_gsl_vg.py
- Name: bgnn_itrans_gsl_vg
  In Collection: ST-SGG
  Config: configs/stsgg/bgnn_itrans_gsl_vg.py
- Name: bgnn_resample_gsl_vg
  In Collection: ST-SGG
  Config: configs/stsgg/bgnn_resample_gsl_vg.py
- Name: bgnn_resample_oiv6
  In Collection: ST-SGG
  Config: configs/stsgg/bgnn_resample_oiv6.py
- Name: bgnn_resample_vg
  In Collection: ST-SGG
  Config: configs/stsgg/bgnn_resample_vg.py
- Name: bgnn_reweight_itrans_vg
  In Collection: ST-SGG
  Config: configs/stsgg/bgnn_reweight_itrans_vg.py
- Name: bgnn_reweight_vg
  In Collection: ST-SGG
  Config: configs/stsgg/bgnn_reweight_vg.py
- Name: bgnn_vg
  In Collection: ST-SGG
  Config: configs/stsgg/bgnn_vg.py
- Name: hetsgg_gsl_vg
  In Collection: ST-SGG
  Config: configs/stsgg/hetsgg_gsl_vg.py
- Name: hetsgg_itrans_gsl_vg
  In Collection: ST-SGG
  Config: configs/stsgg/hetsgg_itrans_gsl_vg.py
- Name: hetsgg_resample_gsl_vg
  In Collection: ST-SGG
  Config: configs/stsgg/hetsgg_resample_gsl_vg.py
- Name: hetsgg_resample_vg
  In Collection: ST-SGG
  Config: configs/stsgg/hetsgg_resample_vg.py
- Name: hetsgg_vg
  In Collection: ST-SGG
  Config: configs/stsgg/hetsgg_vg.py
- Name: motif_itrans_vg
  In Collection: ST-SGG
  Config: configs/stsgg/motif_itrans_vg.py
- Name: motif_oiv6
  In Collection: ST-SGG
  Config: configs/stsgg/motif_oiv6.py
- Name: motif_resample_oiv6
  In Collection: ST-SGG
  Config: configs/stsgg/motif_resample_oiv6.py
- Name: motif_resample_vg
  In Collection: ST-SGG
  Config: configs/stsgg/motif_resample_vg.py
- Name: motif_reweight_itrans_vg
  In Collection: ST-SGG
  Config: configs/stsgg/motif_reweight_itrans_vg.py
- Name: motif_reweight_vg
  In Collection: ST-SGG
  Config: configs/stsgg/motif_reweight_vg.py
- Name: motif_vg
  In Collection: ST-SGG
  Config: configs/stsgg/motif_vg.py
- Name: penet_vg
  In Collection: ST-SGG
  Config: configs/stsgg/penet_vg.py
- Name: vctree_itrans_vg
  In Collection: ST-SGG
  Config: configs/stsgg/vctree_itrans_vg.py
- Name: vctree_resample_vg
  In Collection: ST-SGG
  Config: configs/stsgg/vctree_resample_vg.py
- Name: vctree_vg
  In Collection: ST-SGG
  Config: configs/stsgg/vctree_vg.py
