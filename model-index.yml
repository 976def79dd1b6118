Import:
- configs/stsgg/metafile.yml
- configs/baselines/metafile.yml
- configs/detectors/metafile.yml
- configs/sepir/metafile.yml
- configs/lite/metafile.yml
- configs/openvocab/metafile.yml
