# Every figure is quoted from Kim et al., "Adaptive Self-training Framework for Fine-grained Scene
# Graph Generation" (ICLR 2024), as printed. tools/reproduce.py runs the rows (docs/reproducing.md).

1:
  title: Motif, VCTree and other systems on Visual Genome
  columns: [R@50, R@100, mR@50, mR@100, F@50, F@100]
  notes:
  - PCPL has an encoder of its own, which mmsgg lacks; pcpl_motif_vg.py is its loss on Motif.
  - With x101, our DT2-ACBS, KERN and GB-Net follow ST-SGG's recipe, not their own.
  - The paper labels Motif + TDE "DLFE (Tang et al., 2020)".
  - The paper's PredCls F of Motif + I-Trans + ST-SGG is not the harmonic mean of its R and mR.
  rows:
  - name: DT2-ACBS
    config: projects/dt2_acbs/configs/dt2_acbs_vg.py
    predcls: [23.3, 25.6, 35.9, 39.7, 28.3, 31.1]
    sgcls: [16.2, 17.6, 24.8, 27.5, 19.6, 21.5]
    sgdet: [15.0, 16.3, 22.0, 24.0, 17.8, 19.4]
  - name: PCPL
    predcls: [50.8, 52.6, 35.2, 37.8, 41.6, 44.0]
    sgcls: [27.6, 28.4, 18.6, 19.6, 22.2, 23.2]
    sgdet: [14.6, 18.6, 9.5, 11.7, 11.5, 14.4]
  - name: KERN
    config: projects/kern/configs/kern_vg.py
    predcls: [65.8, 67.6, 17.7, 19.2, 27.9, 29.9]
    sgcls: [36.7, 37.4, 9.4, 10.0, 15.0, 15.8]
    sgdet: [27.1, 29.8, 6.4, 7.3, 10.4, 11.7]
  - name: GB-Net
    config: projects/gbnet/configs/gbnet_vg.py
    predcls: [66.6, 68.2, 22.1, 24.0, 33.2, 35.5]
    sgcls: [37.3, 38.0, 12.7, 13.4, 18.9, 19.8]
    sgdet: [26.3, 29.9, 7.1, 8.5, 11.2, 13.2]
  - name: PE-Net
    config: configs/baselines/plain_penet_vg.py
    predcls: [64.9, 67.2, 31.5, 33.8, 42.4, 45.0]
    sgcls: [39.4, 40.7, 17.8, 18.9, 24.5, 25.8]
    sgdet: [30.7, 35.2, 12.4, 14.5, 17.7, 20.5]
  - name: Motif
    config: configs/baselines/plain_motif_vg.py
    predcls: [65.3, 67.1, 17.8, 19.2, 28.0, 29.9]
    sgcls: [36.9, 38.1, 9.0, 9.6, 14.5, 15.3]
    sgdet: [31.9, 36.4, 6.4, 7.6, 10.7, 12.6]
  - name: Motif + ST-SGG
    config: configs/stsgg/motif_vg.py
    predcls: [63.4, 65.4, 22.4, 24.1, 33.1, 35.2]
    sgcls: [36.8, 37.8, 12.1, 12.8, 18.2, 19.1]
    sgdet: [29.7, 34.8, 8.5, 10.1, 13.2, 15.7]
  - name: Motif + resampling
    config: configs/baselines/resample_motif_vg.py
    predcls: [62.3, 64.3, 26.1, 28.5, 36.8, 39.5]
    sgcls: [36.1, 37.0, 13.7, 14.7, 19.9, 21.0]
    sgdet: [30.4, 34.8, 10.5, 12.3, 15.6, 18.2]
  - name: Motif + resampling + ST-SGG
    config: configs/stsgg/motif_resample_vg.py
    predcls: [53.9, 57.7, 28.1, 31.5, 36.9, 40.8]
    sgcls: [33.4, 34.9, 16.9, 18.0, 22.4, 23.8]
    sgdet: [26.7, 30.7, 11.6, 14.2, 16.2, 19.4]
  - name: Motif + TDE
    config: configs/baselines/tde_motif_vg.py
    predcls: [46.2, 51.4, 25.5, 29.1, 32.9, 37.2]
    sgcls: [27.7, 29.9, 13.1, 14.9, 17.8, 19.9]
    sgdet: [16.9, 20.3, 8.2, 9.8, 11.0, 13.2]
  - name: Motif + DLFE
    config: configs/baselines/dlfe_motif_vg.py
    predcls: [52.5, 54.2, 26.9, 28.8, 35.6, 37.6]
    sgcls: [32.3, 33.1, 15.2, 15.9, 20.7, 21.5]
    sgdet: [25.4, 29.4, 11.7, 13.8, 16.0, 18.8]
  - name: Motif + NICE
    config: configs/baselines/nice_motif_vg.py
    predcls: [55.1, 57.2, 29.9, 32.3, 38.8, 41.3]
    sgcls: [33.1, 34.0, 16.6, 17.9, 22.1, 23.5]
    sgdet: [27.8, 31.8, 12.2, 14.4, 17.0, 19.8]
  - name: Motif + IE-Trans
    config: configs/baselines/ietrans_motif_vg.py
    predcls: [54.7, 56.7, 30.9, 33.6, 39.5, 42.2]
    sgcls: [32.5, 33.4, 16.8, 17.9, 22.2, 23.3]
    sgdet: [26.4, 30.6, 12.4, 14.9, 16.9, 20.0]
  - name: Motif + I-Trans
    config: configs/baselines/itrans_motif_vg.py
    predcls: [55.2, 57.1, 29.1, 31.9, 38.1, 40.9]
    sgcls: [32.5, 33.4, 15.7, 16.9, 21.2, 22.4]
    sgdet: [27.0, 31.3, 11.4, 14.0, 16.0, 19.3]
  - name: Motif + I-Trans + ST-SGG
    config: configs/stsgg/motif_itrans_vg.py
    predcls: [50.5, 52.8, 32.5, 35.1, 41.7, 42.5]
    sgcls: [31.2, 32.1, 18.0, 19.3, 22.8, 24.1]
    sgdet: [25.7, 29.8, 12.9, 15.8, 17.2, 20.7]
  - name: VCTree
    config: configs/baselines/plain_vctree_vg.py
    predcls: [65.5, 67.2, 17.2, 18.6, 27.3, 29.1]
    sgcls: [38.1, 38.8, 9.6, 10.2, 15.3, 16.2]
    sgdet: [31.4, 35.7, 7.3, 8.6, 11.9, 13.9]
  - name: VCTree + ST-SGG
    config: configs/stsgg/vctree_vg.py
    predcls: [64.2, 66.2, 21.5, 22.9, 32.2, 34.0]
    sgcls: [37.5, 38.4, 12.0, 12.5, 18.2, 18.9]
    sgdet: [30.4, 34.7, 8.7, 10.1, 13.5, 15.6]
  - name: VCTree + resampling
    config: configs/baselines/resample_vctree_vg.py
    predcls: [61.2, 63.5, 27.2, 29.2, 37.7, 40.0]
    sgcls: [35.7, 36.5, 13.8, 14.4, 19.9, 20.7]
    sgdet: [29.7, 33.9, 10.2, 11.8, 15.2, 17.5]
  - name: VCTree + resampling + ST-SGG
    config: configs/stsgg/vctree_resample_vg.py
    predcls: [54.0, 57.0, 32.2, 34.6, 40.3, 43.0]
    sgcls: [32.2, 33.4, 16.9, 18.3, 22.2, 23.6]
    sgdet: [24.6, 29.6, 12.3, 14.8, 16.4, 19.7]
  - name: VCTree + TDE
    config: configs/baselines/tde_vctree_vg.py
    predcls: [47.2, 51.6, 25.4, 28.7, 33.0, 36.9]
    sgcls: [25.4, 27.9, 12.2, 14.0, 16.5, 18.6]
    sgdet: [19.4, 23.2, 9.3, 11.1, 12.6, 15.0]
  - name: VCTree + DLFE
    config: configs/baselines/dlfe_vctree_vg.py
    predcls: [51.8, 53.5, 25.3, 27.1, 34.0, 36.0]
    sgcls: [33.5, 34.6, 18.9, 20.0, 24.2, 25.3]
    sgdet: [22.7, 26.3, 11.8, 13.8, 15.5, 18.1]
  - name: VCTree + NICE
    config: configs/baselines/nice_vctree_vg.py
    predcls: [55.0, 56.9, 30.7, 33.0, 39.4, 41.8]
    sgcls: [37.8, 39.0, 19.9, 21.3, 26.1, 27.6]
    sgdet: [27.0, 30.8, 11.9, 14.1, 16.5, 19.3]
  - name: VCTree + IE-Trans
    config: configs/baselines/ietrans_vctree_vg.py
    predcls: [53.0, 55.0, 30.3, 33.9, 38.6, 41.9]
    sgcls: [32.9, 33.8, 16.5, 18.1, 22.0, 23.6]
    sgdet: [25.4, 29.3, 11.5, 14.0, 15.8, 18.9]
  - name: VCTree + I-Trans
    config: configs/baselines/itrans_vctree_vg.py
    predcls: [54.0, 55.9, 30.2, 33.1, 38.7, 41.6]
    sgcls: [37.2, 38.3, 19.0, 20.6, 25.1, 26.8]
    sgdet: [25.5, 29.4, 11.2, 13.7, 15.6, 18.7]
  - name: VCTree + I-Trans + ST-SGG
    config: configs/stsgg/vctree_itrans_vg.py
    predcls: [52.5, 54.3, 32.7, 35.6, 40.3, 43.0]
    sgcls: [36.3, 37.3, 21.0, 22.4, 26.6, 27.9]
    sgdet: [20.7, 24.9, 12.6, 15.1, 15.7, 18.8]

2:
  title: BGNN and HetSGG on Visual Genome
  columns: [R@50, R@100, mR@50, mR@100, F@50, F@100]
  rows:
  - name: BGNN + resampling
    config: configs/baselines/resample_bgnn_vg.py
    predcls: [57.8, 60.0, 29.2, 31.7, 38.8, 41.5]
    sgcls: [36.9, 38.1, 14.6, 16.0, 20.9, 22.5]
    sgdet: [30.0, 34.7, 11.4, 13.3, 16.5, 19.2]
  - name: BGNN + resampling + ST-SGG
    config: configs/stsgg/bgnn_resample_vg.py
    predcls: [48.0, 51.4, 33.0, 35.1, 39.1, 41.7]
    sgcls: [32.3, 34.0, 17.9, 19.0, 23.1, 24.4]
    sgdet: [20.6, 27.3, 13.6, 16.1, 16.4, 20.3]
  - name: BGNN + resampling + ST-SGG + GSL
    config: configs/stsgg/bgnn_resample_gsl_vg.py
    predcls: [48.9, 51.4, 34.1, 36.2, 40.2, 42.5]
    sgcls: [33.5, 34.7, 18.0, 19.4, 23.4, 24.9]
    sgdet: [26.5, 31.4, 14.1, 16.6, 18.4, 21.7]
  - name: BGNN + IE-Trans
    config: configs/baselines/ietrans_bgnn_vg.py
    predcls: [54.5, 56.6, 29.7, 32.4, 38.4, 41.2]
    sgcls: [33.2, 34.1, 16.3, 17.6, 21.9, 23.2]
    sgdet: [24.2, 27.9, 11.2, 13.7, 15.3, 18.4]
  - name: BGNN + I-Trans
    config: configs/baselines/itrans_bgnn_vg.py
    predcls: [54.9, 57.0, 28.7, 31.6, 37.7, 40.7]
    sgcls: [33.5, 34.5, 15.5, 16.9, 21.2, 22.7]
    sgdet: [24.2, 28.1, 10.5, 13.2, 14.6, 18.0]
  - name: BGNN + I-Trans + ST-SGG + GSL
    config: configs/stsgg/bgnn_itrans_gsl_vg.py
    predcls: [52.7, 54.7, 31.5, 34.5, 39.4, 42.3]
    sgcls: [31.4, 32.3, 17.6, 18.9, 22.6, 23.9]
    sgdet: [22.6, 26.2, 12.0, 14.6, 15.7, 18.8]
  - name: HetSGG + resampling
    config: configs/baselines/resample_hetsgg_vg.py
    predcls: [58.0, 60.1, 30.0, 32.2, 39.5, 41.9]
    sgcls: [37.6, 38.5, 15.8, 17.7, 22.2, 24.3]
    sgdet: [30.2, 34.5, 11.5, 13.5, 16.7, 19.4]
  - name: HetSGG + resampling + ST-SGG
    config: configs/stsgg/hetsgg_resample_vg.py
    predcls: [49.5, 52.5, 32.6, 35.2, 39.3, 42.1]
    sgcls: [33.2, 34.7, 18.0, 18.9, 23.4, 24.5]
    sgdet: [20.2, 27.2, 11.9, 14.6, 15.0, 19.0]
  - name: HetSGG + resampling + ST-SGG + GSL
    config: configs/stsgg/hetsgg_resample_gsl_vg.py
    predcls: [50.2, 53.2, 33.6, 35.8, 40.3, 42.8]
    sgcls: [35.5, 36.5, 18.2, 19.1, 24.1, 25.1]
    sgdet: [26.5, 31.9, 12.9, 15.0, 17.4, 20.4]
  - name: HetSGG + IE-Trans
    config: configs/baselines/ietrans_hetsgg_vg.py
    predcls: [53.1, 55.1, 31.3, 34.5, 39.4, 42.4]
    sgcls: [33.9, 34.9, 16.7, 18.1, 22.4, 23.8]
    sgdet: [23.8, 27.4, 11.5, 14.0, 15.5, 18.5]
  - name: HetSGG + I-Trans
    config: configs/baselines/itrans_hetsgg_vg.py
    predcls: [52.1, 54.1, 30.8, 34.2, 38.7, 41.9]
    sgcls: [33.0, 33.9, 16.3, 17.7, 21.8, 23.3]
    sgdet: [23.9, 27.6, 10.7, 13.7, 14.8, 18.3]
  - name: HetSGG + I-Trans + ST-SGG + GSL
    config: configs/stsgg/hetsgg_itrans_gsl_vg.py
    predcls: [49.6, 51.4, 32.9, 35.9, 39.6, 42.3]
    sgcls: [31.2, 32.2, 18.0, 19.3, 22.8, 24.1]
    sgdet: [22.3, 25.6, 12.3, 14.9, 15.9, 18.8]

3:
  title: Ablations, all with resampling
  columns: [R@50, R@100, mR@50, mR@100, F@50, F@100]
  rows:
  - name: Motif + resampling
    config: configs/baselines/resample_motif_vg.py
    sgcls: [36.1, 37.0, 13.7, 14.7, 19.9, 21.0]
  - name: Motif + ST-SGG without EMA
    config: configs/stsgg/ablations/motif_no_ema_vg.py
    sgcls: [24.6, 27.4, 6.0, 7.7, 9.6, 12.0]
  - name: Motif + ST-SGG without class-specific momentum
    config: configs/stsgg/ablations/motif_no_class_momentum_vg.py
    sgcls: [33.0, 34.4, 13.5, 14.3, 19.2, 20.2]
  - name: Motif + ST-SGG
    config: configs/stsgg/motif_resample_vg.py
    sgcls: [33.4, 34.9, 16.9, 18.0, 22.4, 23.8]
  - name: BGNN + resampling
    config: configs/baselines/resample_bgnn_vg.py
    sgcls: [36.9, 38.1, 14.6, 16.0, 20.9, 22.5]
  - name: BGNN + ST-SGG without EMA
    config: configs/stsgg/ablations/bgnn_no_ema_vg.py
    sgcls: [36.6, 37.5, 13.9, 14.8, 20.1, 21.2]
  - name: BGNN + ST-SGG without class-specific momentum
    config: configs/stsgg/ablations/bgnn_no_class_momentum_vg.py
    sgcls: [33.8, 36.3, 10.4, 12.7, 15.9, 18.8]
  - name: BGNN + ST-SGG
    config: configs/stsgg/bgnn_resample_vg.py
    sgcls: [32.3, 34.0, 18.0, 19.0, 23.1, 24.4]
  - name: BGNN + ST-SGG + GSL
    config: configs/stsgg/bgnn_resample_gsl_vg.py
    sgcls: [33.5, 34.7, 18.0, 19.4, 23.4, 24.9]

4:
  title: Reweighting
  columns: [R@50, R@100, mR@50, mR@100, F@50, F@100]
  notes:
  - The paper gives no alphas for these rows. Ours are 0.4, as with its other debiasing.
  rows:
  - name: Motif + reweighting
    config: configs/baselines/reweight_motif_vg.py
    predcls: [57.5, 60.0, 30.1, 32.6, 39.5, 42.2]
    sgcls: [34.1, 35.2, 16.8, 17.8, 22.5, 23.6]
    sgdet: [26.4, 30.9, 14.1, 16.4, 18.4, 21.4]
  - name: Motif + reweighting + ST-SGG
    config: configs/stsgg/motif_reweight_vg.py
    predcls: [49.5, 52.0, 33.8, 36.2, 40.2, 42.7]
    sgcls: [31.1, 32.4, 17.9, 19.3, 22.7, 24.2]
    sgdet: [23.4, 27.8, 14.7, 17.3, 18.1, 21.3]
  - name: Motif + reweighting + I-Trans
    config: configs/baselines/reweight_itrans_motif_vg.py
    predcls: [49.5, 51.5, 36.0, 39.0, 41.7, 44.4]
    sgcls: [28.0, 28.9, 20.5, 21.9, 23.7, 24.9]
    sgdet: [23.2, 27.1, 14.7, 17.3, 18.0, 21.1]
  - name: Motif + reweighting + IE-Trans
    config: configs/baselines/reweight_ietrans_motif_vg.py
    predcls: [48.6, 50.5, 35.8, 39.1, 41.2, 44.1]
    sgcls: [29.4, 30.3, 21.0, 22.2, 24.5, 25.6]
    sgdet: [23.4, 27.2, 14.9, 17.5, 18.2, 21.3]
  - name: Motif + reweighting + I-Trans + ST-SGG
    config: configs/stsgg/motif_reweight_itrans_vg.py
    predcls: [48.1, 50.0, 38.0, 40.7, 42.5, 44.9]
    sgcls: [27.3, 28.1, 22.0, 23.3, 24.4, 25.5]
    sgdet: [21.4, 25.2, 16.0, 19.2, 18.3, 21.8]
  - name: BGNN + reweighting
    config: configs/baselines/reweight_bgnn_vg.py
    predcls: [57.2, 59.7, 25.7, 28.1, 35.5, 38.2]
    sgcls: [34.5, 35.8, 15.1, 16.1, 21.0, 22.2]
    sgdet: [25.8, 29.3, 10.4, 12.2, 14.8, 17.2]
  - name: BGNN + reweighting + ST-SGG
    config: configs/stsgg/bgnn_reweight_vg.py
    predcls: [53.2, 55.5, 29.3, 32.1, 37.8, 40.7]
    sgcls: [32.7, 33.9, 16.7, 18.2, 22.1, 23.7]
    sgdet: [23.6, 27.1, 11.4, 14.1, 15.4, 18.5]
  - name: BGNN + reweighting + I-Trans
    config: configs/baselines/reweight_itrans_bgnn_vg.py
    predcls: [48.8, 50.7, 35.5, 38.5, 41.1, 43.8]
    sgcls: [29.9, 30.7, 20.6, 21.8, 24.4, 25.5]
    sgdet: [21.8, 25.1, 13.8, 16.8, 16.9, 20.1]
  - name: BGNN + reweighting + IE-Trans
    config: configs/baselines/reweight_ietrans_bgnn_vg.py
    predcls: [48.5, 50.4, 36.5, 39.3, 41.7, 44.2]
    sgcls: [29.6, 30.6, 20.5, 21.7, 24.2, 25.4]
    sgdet: [21.2, 24.5, 14.2, 16.7, 17.0, 19.9]
  - name: BGNN + reweighting + I-Trans + ST-SGG
    config: configs/stsgg/bgnn_reweight_itrans_vg.py
    predcls: [47.9, 49.7, 37.2, 40.1, 41.9, 44.4]
    sgcls: [29.1, 30.0, 21.1, 22.6, 24.5, 25.8]
    sgdet: [20.1, 23.5, 15.1, 18.2, 17.3, 20.5]

5:
  title: Zero-shot recall
  columns: [zR@50, zR@100]
  notes:
  - The paper names no task for this table. We take it to be PredCls.
  rows:
  - name: Motif
    config: configs/baselines/plain_motif_vg.py
    predcls: [16.3, 19.4]
  - name: Motif + resampling
    config: configs/baselines/resample_motif_vg.py
    predcls: [17.0, 19.5]
  - name: Motif + IE-Trans
    config: configs/baselines/ietrans_motif_vg.py
    predcls: [13.0, 15.9]
  - name: Motif + ST-SGG
    config: configs/stsgg/motif_vg.py
    predcls: [18.0, 21.0]
  - name: VCTree
    config: configs/baselines/plain_vctree_vg.py
    predcls: [16.7, 19.7]
  - name: VCTree + resampling
    config: configs/baselines/resample_vctree_vg.py
    predcls: [16.3, 19.4]
  - name: VCTree + IE-Trans
    config: configs/baselines/ietrans_vctree_vg.py
    predcls: [14.0, 16.5]
  - name: VCTree + ST-SGG
    config: configs/stsgg/vctree_vg.py
    predcls: [19.8, 21.0]

6:
  title: The initial thresholds, on Motif with resampling
  columns: [R@50, R@100, mR@50, mR@100, F@50, F@100]
  rows:
  - name: Motif + resampling
    config: configs/baselines/resample_motif_vg.py
    sgcls: [36.1, 37.0, 13.7, 14.7, 19.9, 21.0]
  - name: ST-SGG from 1
    config: configs/stsgg/ablations/motif_initial_one_vg.py
    sgcls: [32.2, 33.6, 17.3, 18.5, 22.5, 23.9]
  - name: ST-SGG from 0
    config: configs/stsgg/ablations/motif_initial_zero_vg.py
    sgcls: [33.4, 34.9, 16.9, 18.0, 22.4, 23.7]
  - name: ST-SGG from the validation images
    config: configs/stsgg/ablations/motif_initial_validation_vg.py
    sgcls: [31.9, 33.6, 16.5, 18.1, 21.8, 23.5]

7:
  title: Training time in all, with 20,000 steps a stage
  # With one validation, no plateau can end a stage early.
  options: {train_cfg.max_iters: 20000, train_cfg.validations: 1}
  columns: [training time]
  notes:
  - The paper's GPU is an A6000. Our time includes one validation a stage.
  rows:
  - name: Motif
    config: configs/baselines/plain_motif_vg.py
    predcls: [2h 21m]
  - name: Motif + IE-Trans
    config: configs/baselines/ietrans_motif_vg.py
    predcls: [6h 21m]
  - name: Motif + ST-SGG
    config: configs/stsgg/motif_vg.py
    predcls: [5h 03m]

8:
  title: Open Images V6
  dataset: oiv6
  columns: [oi-R@50, mR@50, F@50, wmAP_rel, wmAP_phr, score_wtd]
  notes:
  - With x101, our RelDN, Graph R-CNN and GPS-Net follow ST-SGG's recipe, not their own.
  - We take the paper's BGNN to be resampled, as in its other tables.
  - We take its R@50 to be that of Open Images, with two predicates a pair. Our F@50 is of R@50 with one.
  rows:
  - name: RelDN
    config: projects/reldn/configs/reldn_vg.py
    sgdet: [75.3, 37.2, 49.8, 32.2, 33.4, 42.0]
  - name: Graph R-CNN
    config: projects/graph_rcnn/configs/graph_rcnn_vg.py
    sgdet: [74.5, 34.0, 46.7, 33.2, 34.2, 41.8]
  - name: GPS-Net
    config: projects/gpsnet/configs/gpsnet_vg.py
    sgdet: [74.7, 38.9, 51.2, 32.8, 33.9, 41.6]
  - name: Motif
    config: configs/baselines/plain_motif_oiv6.py
    sgdet: [70.6, 31.8, 43.8, 30.3, 31.1, 38.5]
  - name: Motif + ST-SGG
    config: configs/stsgg/motif_oiv6.py
    sgdet: [71.8, 34.1, 46.2, 31.1, 32.5, 39.8]
  - name: Motif + TDE
    config: configs/baselines/tde_motif_vg.py
    sgdet: [69.3, 35.5, 46.9, 30.7, 32.8, 39.3]
  - name: Motif + resampling
    config: configs/baselines/resample_motif_oiv6.py
    sgdet: [70.3, 40.6, 51.5, 32.0, 34.0, 40.2]
  - name: Motif + resampling + ST-SGG
    config: configs/stsgg/motif_resample_oiv6.py
    sgdet: [71.7, 42.7, 53.5, 32.9, 35.2, 41.4]
  - name: BGNN
    config: configs/baselines/resample_bgnn_oiv6.py
    sgdet: [75.3, 39.8, 52.1, 32.9, 34.5, 41.9]
  - name: BGNN + ST-SGG
    config: configs/stsgg/bgnn_resample_oiv6.py
    sgdet: [75.2, 42.9, 54.6, 32.8, 34.2, 41.7]
