"""The files that Visual Genome and Open Images publish themselves."""

import pytest

from mmsgg.datasets import SPLITS, CocoDataset, OpenImagesCSVDataset, RawVisualGenomeDataset
from mmsgg.utils import InputError

from ..helpers import dump, noise
from .test_label_studio import facts

CUP = dict(object_id=1, name='Cup ', x=20, y=10, w=40, h=30)
TABLE = dict(object_id=2, names=['table', 'desk'], x=10, y=35, w=160, h=60)
FLY = dict(object_id=3, name='fly', x=1, y=1, w=2, h=2)


def opened(kind, root, **options):
    cache = (root if root.is_dir() else root.parent) / 'cache'
    return kind(data_root=str(root), cache_dir=str(cache), **options)


def scene(image_id, *triplets):
    rows = [dict(subject=s, predicate=p, object=o) for s, p, o in triplets]
    return dict(image_id=image_id, relationships=rows)


def genome(root, order=1):
    scenes = [
        scene(1, *[(CUP, 'ON', TABLE), (FLY, 'above', CUP), (TABLE, 'under', CUP)][::order]),
        scene(2, (CUP, 'on', TABLE), (CUP, '', TABLE)),
        scene(3, (CUP, 'on', TABLE)),
    ]
    return dump(root / 'relationships.json', scenes[::order])


def test_visual_genome(tmp_path):
    genome(tmp_path)
    dump(tmp_path / 'image_data.json', [dict(image_id=1, width=200, height=100)])
    noise(tmp_path / 'VG_100K_2/2.jpg', 0, (300, 150))
    graphs = opened(RawVisualGenomeDataset, tmp_path).checked('train')
    assert graphs.sizes.tolist() == [[200, 100], [300, 150], [170, 95]]
    assert graphs[0].graph.boxes.tolist() == [[20, 10, 60, 40], [1, 1, 3, 3], [10, 35, 170, 95]]
    assert facts(graphs) == [
        ('cup', 'on', 'table'),
        ('fly', 'above', 'cup'),
        ('table', 'under', 'cup'),
    ]
    assert facts(graphs, 1) == [('cup', 'on', 'table')]

    file = genome(tmp_path, order=-1)
    file.write_text(file.read_text(), 'utf-8-sig')
    for root in (tmp_path, file):
        assert opened(CocoDataset, root).checked('train').digest() == graphs.digest()
    assert [len(opened(CocoDataset, file).split(name)) for name in SPLITS] == [1, 1, 1]


@pytest.mark.parametrize(('limit', 'predicates'), [(1, ('on',)), (None, ('on', 'under'))])
def test_the_commonest_names(tmp_path, limit, predicates):
    dataset = opened(RawVisualGenomeDataset, genome(tmp_path), max_classes=2, max_predicates=limit)
    graphs = dataset.checked('train')
    assert (graphs.vocabulary.classes, graphs.vocabulary.predicates) == (
        ('cup', 'table'),
        predicates,
    )
    assert facts(graphs) == [('cup', 'on', 'table'), ('table', 'under', 'cup')][:limit]


def test_objects_json_adds_objects_and_joins_merged_ids(tmp_path):
    dump(tmp_path / 'relationships.json', [scene(1, (CUP, 'on', TABLE))])
    mug = CUP | dict(object_id=9, name='mug', merged_object_ids=[1])
    dump(tmp_path / 'objects.json', [dict(image_id=1, objects=[mug, FLY])])
    graphs = opened(RawVisualGenomeDataset, tmp_path).checked('train')
    assert (len(graphs.boxes), facts(graphs)) == (3, [('mug', 'on', 'table')])


def test_faulty_visual_genome_files(tmp_path):
    file = genome(tmp_path)
    file.write_text(file.read_text()[:-20])
    with pytest.raises(InputError, match=r'not valid UTF-8 JSON at or after record\[2\]'):
        opened(RawVisualGenomeDataset, file).checked('train')
    dump(file, [scene(7, (CUP | dict(w='wide'), 'on', TABLE))])
    with pytest.raises(InputError, match=r"record\[0\] \(image_id 7\): w holds 'wide'"):
        opened(RawVisualGenomeDataset, file).checked('train')
    with pytest.raises(InputError, match='max_classes is 0'):
        opened(RawVisualGenomeDataset, file, max_classes=0)


HEADER = (
    'ImageID,LabelName1,LabelName2,XMin1,XMax1,YMin1,YMax1,XMin2,XMax2,YMin2,YMax2,'
    'RelationshipLabel'
)
ROWS = [
    '00a,/m/man,/m/dog,0.25,0.5,0,1,0.5,1,0.5,0.75,interacts_with',
    '00b,/m/dog,/m/wood,0,1,0,0.5,0,1,0,0.5,is',
    '00a,/m/dog,/m/man,0.5,1,0.5,0.75,0.25,0.5,0,1,at',
]


def open_images(root, lines, split='validation', **options):
    (root / 'class-descriptions-boxable.csv').write_text('/m/man,Man\n/m/dog,"Dog, tame"\n')
    (file := root / f'oidv6-{split}-annotations-vrd.csv').write_text('\n'.join(lines), **options)
    return file


def test_open_images(tmp_path):
    open_images(tmp_path, [HEADER, *ROWS])
    noise(tmp_path / 'validation/00a.jpg', 0, (200, 100))
    graphs = opened(OpenImagesCSVDataset, tmp_path).checked('train')
    assert graphs.sizes.tolist() == [[200, 100], [1024, 1024]]
    assert graphs.boxes.tolist() == [[100, 50, 200, 75], [50, 0, 100, 100], [0, 0, 1024, 512]]
    assert facts(graphs) == [('Dog, tame', 'at', 'Man'), ('Man', 'interacts with', 'Dog, tame')]
    assert facts(graphs, 1) == []

    lines = [';'.join(line.split(',')[::-1]) for line in (HEADER, '', *ROWS[::-1])]
    file = open_images(tmp_path, lines, encoding='utf-8-sig', newline='\r\n')
    for root in (tmp_path, file):
        assert opened(CocoDataset, root).checked('train').digest() == graphs.digest()


def test_open_images_splits_share_their_names(tmp_path):
    for split, row in zip(('train', 'validation', 'test'), ROWS, strict=True):
        open_images(tmp_path, [HEADER, row], split)
    dataset = opened(OpenImagesCSVDataset, tmp_path)
    assert [dataset.split(name).relations[:, 2].tolist() for name in SPLITS] == [[1], [], [0]]


@pytest.mark.parametrize(
    ('lines', 'cause'),
    [
        ([HEADER.replace('XMin2', 'X'), *ROWS], 'these columns once: XMin2'),
        ([HEADER, ROWS[0].replace('0.25', '25')], 'line 2: box 1 .* in shares of the image'),
        ([HEADER, ROWS[0].replace('0.25', '0,25')], 'line 2: it has 13 cells'),
        ([HEADER, ROWS[0].replace('man', 'cat')], "line 2: the class '/m/cat' has no name"),
    ],
)
def test_faulty_open_images_files(tmp_path, lines, cause):
    with pytest.raises(InputError, match=f'vrd.csv.*{cause}'):
        opened(OpenImagesCSVDataset, open_images(tmp_path, lines)).checked('train')
