"""Recognising the other formats that a user may pass as their own data."""

from contextlib import suppress
from pathlib import Path

from mmsgg.io.json_list import stream_list
from mmsgg.utils import InputError

from ..base import SceneGraphDataset
from .coco_layout import split_files
from .label_studio import LabelStudioDataset, export_files
from .open_images_csv import OpenImagesCSVDataset, relation_files
from .visual_genome_raw import RawVisualGenomeDataset


def other_format(root: Path) -> type[SceneGraphDataset] | None:
    """Return the reader of a file or folder, by its first record, or None if it may be COCO."""
    if not split_files(root):
        if (root / 'relationships.json').is_file():
            return RawVisualGenomeDataset
        if relation_files(root):
            return OpenImagesCSVDataset
    if (file := next(iter(export_files(root).values()), None)) is None:
        return None
    if file.suffix.lower() == '.csv':
        return OpenImagesCSVDataset
    with suppress(InputError):  # the COCO reader names the fault
        if isinstance(first := next(stream_list(file), None), dict):
            if 'relationships' in first and root.is_file():
                return RawVisualGenomeDataset
            if first.keys() & {'data', 'annotation_id'}:
                return LabelStudioDataset
    return None
