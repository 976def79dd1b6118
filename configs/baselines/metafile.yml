# No weights or results are listed: none of these has been trained on its full dataset.
Collections:
- Name: Baselines
  README: configs/stsgg/README.md
Models:
- Name: basgg_motif_vg
  In Collection: Baselines
  Config: configs/baselines/basgg_motif_vg.py
- Name: dlfe_motif_vg
  In Collection: Baselines
  Config: configs/baselines/dlfe_motif_vg.py
- Name: dlfe_vctree_vg
  In Collection: Baselines
  Config: configs/baselines/dlfe_vctree_vg.py
- Name: etrans_motif_vg
  In Collection: Baselines
  Config: configs/baselines/etrans_motif_vg.py
- Name: ietrans_bgnn_vg
  In Collection: Baselines
  Config: configs/baselines/ietrans_bgnn_vg.py
- Name: ietrans_hetsgg_vg
  In Collection: Baselines
  Config: configs/baselines/ietrans_hetsgg_vg.py
- Name: ietrans_motif_vg
  In Collection: Baselines
  Config: configs/baselines/ietrans_motif_vg.py
- Name: ietrans_vctree_vg
  In Collection: Baselines
  Config: configs/baselines/ietrans_vctree_vg.py
- Name: imported_bgnn_gsl_vg
  In Collection: Baselines
  Config: configs/baselines/imported_bgnn_gsl_vg.py
- Name: imported_causal_motif_vg
  In Collection: Baselines
  Config: configs/baselines/imported_causal_motif_vg.py
- Name: imported_motif_vg
  In Collection: Baselines
  Config: configs/baselines/imported_motif_vg.py
- Name: imported_stsgg_motif_vg
  In Collection: Baselines
  Config: configs/baselines/imported_stsgg_motif_vg.py
- Name: imported_vctree_vg
  In Collection: Baselines
  Config: configs/baselines/imported_vctree_vg.py
- Name: itrans_bgnn_vg
  In Collection: Baselines
  Config: configs/baselines/itrans_bgnn_vg.py
- Name: itrans_hetsgg_vg
  In Collection: Baselines
  Config: configs/baselines/itrans_hetsgg_vg.py
- Name: itrans_motif_vg
  In Collection: Baselines
  Config: configs/baselines/itrans_motif_vg.py
- Name: itrans_vctree_vg
  In Collection: Baselines
  Config: configs/baselines/itrans_vctree_vg.py
- Name: logit_adjust_motif_vg
  In Collection: Baselines
  Config: configs/baselines/logit_adjust_motif_vg.py
- Name: nice_motif_vg
  In Collection: Baselines
  Config: configs/baselines/nice_motif_vg.py
- Name: nice_vctree_vg
  In Collection: Baselines
  Config: configs/baselines/nice_vctree_vg.py
- Name: pcpl_motif_vg
  In Collection: Baselines
  Config: configs/baselines/pcpl_motif_vg.py
- Name: plain_bgnn_vg
  In Collection: Baselines
  Config: configs/baselines/plain_bgnn_vg.py
- Name: plain_dtrans_vg
  In Collection: Baselines
  Config: configs/baselines/plain_dtrans_vg.py
- Name: plain_frequency_vg
  In Collection: Baselines
  Config: configs/baselines/plain_frequency_vg.py
- Name: plain_hetsgg_vg
  In Collection: Baselines
  Config: configs/baselines/plain_hetsgg_vg.py
- Name: plain_motif_oiv6
  In Collection: Baselines
  Config: configs/baselines/plain_motif_oiv6.py
- Name: plain_motif_vg
  In Collection: Baselines
  Config: configs/baselines/plain_motif_vg.py
- Name: plain_penet_vg
  In Collection: Baselines
  Config: configs/baselines/plain_penet_vg.py
- Name: plain_transformer_vg
  In Collection: Baselines
  Config: configs/baselines/plain_transformer_vg.py
- Name: plain_vctree_vg
  In Collection: Baselines
  Config: configs/baselines/plain_vctree_vg.py
- Name: resample_bgnn_oiv6
  In Collection: Baselines
  Config: configs/baselines/resample_bgnn_oiv6.py
- Name: resample_bgnn_vg
  In Collection: Baselines
  Config: configs/baselines/resample_bgnn_vg.py
- Name: resample_hetsgg_vg
  In Collection: Baselines
  Config: configs/baselines/resample_hetsgg_vg.py
- Name: resample_motif_oiv6
  In Collection: Baselines
  Config: configs/baselines/resample_motif_oiv6.py
- Name: resample_motif_vg
  In Collection: Baselines
  Config: configs/baselines/resample_motif_vg.py
- Name: resample_vctree_vg
  In Collection: Baselines
  Config: configs/baselines/resample_vctree_vg.py
- Name: reweight_bgnn_vg
  In Collection: Baselines
  Config: configs/baselines/reweight_bgnn_vg.py
- Name: reweight_ietrans_bgnn_vg
  In Collection: Baselines
  Config: configs/baselines/reweight_ietrans_bgnn_vg.py
- Name: reweight_ietrans_motif_vg
  In Collection: Baselines
  Config: configs/baselines/reweight_ietrans_motif_vg.py
- Name: reweight_itrans_bgnn_vg
  In Collection: Baselines
  Config: configs/baselines/reweight_itrans_bgnn_vg.py
- Name: reweight_itrans_motif_vg
  In Collection: Baselines
  Config: configs/baselines/reweight_itrans_motif_vg.py
- Name: reweight_motif_vg
  In Collection: Baselines
  Config: configs/baselines/reweight_motif_vg.py
- Name: rtpb_dtrans_vg
  In Collection: Baselines
  Config: configs/baselines/rtpb_dtrans_vg.py
- Name: rtpb_motif_vg
  In Collection: Baselines
  Config: configs/baselines/rtpb_motif_vg.py
- Name: rtpb_vctree_vg
  In Collection: Baselines
  Config: configs/baselines/rtpb_vctree_vg.py
- Name: tde_motif_vg
  In Collection: Baselines
  Config: configs/baselines/tde_motif_vg.py
- Name: tde_vctree_vg
  In Collection: Baselines
  Config: configs/baselines/tde_vctree_vg.py
