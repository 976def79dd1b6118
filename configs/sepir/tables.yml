# Every figure is quoted from Hasegawa et al., "Improving Predicate Representation in Scene Graph
# Generation by Self-Supervised Learning", as printed. tools/reproduce.py runs the rows.

1:
  title: SePiR and other systems on Visual Genome
  columns: [R@100, mR@100]
  notes:
  - PCPL has an encoder of its own, which mmsgg lacks; pcpl_motif_vg.py is its loss on Motif.
  - The paper quotes the rows of other systems from their own papers. With x101, ours follow ST-SGG's recipe.
  rows:
  - name: KERN
    config: projects/kern/configs/kern_vg.py
    predcls: [67.6, 19.2]
    sgcls: [37.4, 10.0]
    sgdet: [29.8, 7.3]
  - name: GPS-Net
    config: projects/gpsnet/configs/gpsnet_vg.py
    predcls: [68.8, 22.8]
    sgcls: [40.1, 12.6]
    sgdet: [31.7, 9.8]
  - name: PCPL
    predcls: [52.6, 37.8]
    sgcls: [28.4, 19.6]
    sgdet: [18.6, 11.7]
  - name: BGNN
    config: configs/baselines/resample_bgnn_vg.py
    predcls: [61.3, 32.9]
    sgcls: [38.5, 16.5]
    sgdet: [35.8, 12.6]
  - name: Seq2Seq-RL
    config: projects/seq2seq/configs/seq2seq_vg.py
    predcls: [68.5, 30.5]
    sgcls: [39.0, 16.2]
    sgdet: [34.4, 12.1]
  - name: DTrans + RTPB
    config: configs/baselines/rtpb_dtrans_vg.py
    predcls: [47.5, 38.1]
    sgcls: [25.5, 22.8]
    sgdet: [23.4, 19.0]
  - name: Motif
    config: configs/baselines/plain_motif_vg.py
    predcls: [67.1, 15.3]
    sgcls: [36.5, 8.2]
    sgdet: [30.3, 6.6]
  - name: Motif + TDE
    config: configs/baselines/tde_motif_vg.py
    predcls: [55.8, 28.3]
    sgcls: [29.5, 15.2]
    sgdet: [8.4, 9.9]
  - name: Motif + BA-SGG
    config: configs/baselines/basgg_motif_vg.py
    predcls: [52.5, 31.7]
    sgcls: [31.0, 17.5]
    sgdet: [26.9, 15.6]
  - name: Motif + RTPB
    config: configs/baselines/rtpb_motif_vg.py
    predcls: [42.5, 37.7]
    sgcls: [26.9, 20.6]
    sgdet: [22.5, 15.5]
  - name: VCTree
    config: configs/baselines/plain_vctree_vg.py
    predcls: [68.1, 19.4]
    sgcls: [38.8, 10.8]
    sgdet: [31.3, 8.0]
  - name: VCTree + TDE
    config: configs/baselines/tde_vctree_vg.py
    predcls: [54.5, 26.6]
    sgcls: [31.2, 13.4]
    sgdet: [23.3, 10.3]
  - name: VCTree + BA-SGG
    config: configs/baselines/basgg_motif_vg.py
    options: {model.relation_head.type: VCTreeHead}
    predcls: [51.8, 32.6]
    sgcls: [35.0, 21.2]
    sgdet: [25.5, 15.7]
  - name: VCTree + RTPB
    config: configs/baselines/rtpb_vctree_vg.py
    predcls: [43.3, 35.6]
    sgcls: [30.0, 25.8]
    sgdet: [21.3, 15.1]
  - name: SePiR + resampling
    config: configs/sepir/sepir_resample_vg.py
    detector: conditional_detr
    predcls: [64.6, 33.2]
    sgcls: [36.8, 18.5]
    sgdet: [32.1, 13.1]
  - name: SePiR + RTPB
    config: configs/sepir/sepir_rtpb_vg.py
    detector: conditional_detr
    predcls: [31.8, 40.3]
    sgcls: [18.1, 20.7]
    sgdet: [15.6, 16.4]
  - name: SePiR + reweighting
    config: configs/sepir/sepir_reweight_vg.py
    detector: conditional_detr
    predcls: [28.9, 43.2]
    sgcls: [15.9, 23.6]
    sgdet: [16.6, 19.7]

2:
  title: Millions of parameters, and the time to predict
  columns: [detector parameters, all parameters, seconds an image]
  notes:
  - The paper's total for SePiR includes the projector, which a trained model no longer has.
  - The paper's GPU is an A100. Our time is from the file to the triplets, on up to 200 test images.
  rows:
  - name: BGNN
    config: configs/baselines/resample_bgnn_vg.py
    sgdet: [161.7, 343.0, 0.38]
  - name: DTrans
    config: configs/baselines/rtpb_dtrans_vg.py
    sgdet: [161.7, 342.9, 0.38]
  - name: SePiR
    config: configs/sepir/sepir_reweight_vg.py
    detector: conditional_detr
    sgdet: [62.4, 93.6, 0.06]
