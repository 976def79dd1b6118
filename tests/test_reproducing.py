"""The papers' tables: their quoted figures, the check of the files, and running their rows."""

import re
from dataclasses import replace
from itertools import takewhile

import pytest

from mmsgg.config import load_config
from mmsgg.papers.costs import COSTS
from mmsgg.papers.reproducing import Reproduction
from mmsgg.papers.tables import Row, papers, read_table, read_tables
from mmsgg.utils import InputError, read_json

from .helpers import ROOT, dump, tiny_options

TABLES = [table for paper in papers() for table in read_tables(paper).values()]
FIGURE = r'\d+\.\d+|\dh \d\dm'


def printed_rows(text, number):
    """The figures of each row of a table: the lines with tabs next to its caption."""
    lines = text.splitlines()
    at = next(i for i, line in enumerate(lines) if re.match(rf'Table {number}[:.] ', line))
    step = 1 if lines[at].startswith(f'Table {number}:') else -1  # SePiR's stand below the table
    block = list(takewhile(lambda line: '\t' in line, lines[at + 2 * step :: step]))[::step]
    return [row for line in block if (row := re.findall(FIGURE, line))]


@pytest.mark.parametrize('table', TABLES, ids=lambda table: f'{table.paper}{table.number}')
def test_the_quoted_figures_are_the_papers(table, shared):
    name = {'stsgg': 'st-sgg'}.get(table.paper, table.paper)
    if not (path := shared / 'papers' / f'{name}.txt').is_file():
        pytest.skip(f'{path} is missing')
    printed = printed_rows(path.read_text(encoding='utf-8'), table.number)
    match table.paper, table.number:
        case 'stsgg', 5:  # Motif and VCTree side by side
            printed = [row[:2] for row in printed] + [row[2:] for row in printed]
        case 'stsgg', 7:
            printed = [row[-1:] for row in printed]
        case 'sepir', 2:
            printed = [[row[0], *row[-2:]] for row in printed]
    quoted = [[str(v) for task in table.tasks for v in row.quoted[task]] for row in table.rows]
    assert quoted == printed


def test_every_table_is_there_and_each_row_has_its_own_config():
    assert [table.number for table in TABLES] == [1, 2, *range(1, 9)]
    for table in TABLES:
        rows = [row for row in table.rows if row.config]
        assert len({row.name for row in table.rows}) == len(table.rows)
        assert len({(row.config, str(row.options)) for row in rows}) == len(rows)
        assert [row.config for row in rows if not (ROOT / row.config).is_file()] == []
        assert table.as_markdown().count('\n|') == (len(table.rows) + 2) * len(table.tasks)


def test_a_mistyped_table_row_or_task_names_the_real_ones():
    with pytest.raises(InputError, match='no table 9, only 1, 2, 3'):
        read_table('stsgg', 9)
    with pytest.raises(InputError, match=r'Did you mean Motif \+ ST-SGG\?'):
        read_table('stsgg', 1).only(names=['Motif+STSGG'])
    with pytest.raises(InputError, match='no sgdet, only sgcls'):
        read_table('stsgg', 3).only('sgdet')


def test_all_missing_files_are_listed_at_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'data/vg').mkdir(parents=True)
    (tmp_path / 'data/vg/VG-SGG-with-attri.h5').touch()
    table = read_table('sepir', 1).only('sgdet', ['motif', 'sepir+rtpb'])
    penet = read_table('stsgg', 1).only('sgdet', ['PE-Net']).rows
    with pytest.raises(InputError) as error:
        Reproduction(replace(table, rows=table.rows + penet)).run()
    faults = re.findall(r'^- (.*?)(?: (?:is|are) missing.*)?$', str(error.value), re.M)
    assert faults == [
        'The dataset in data/vg (--data-root) lacks VG-SGG-dicts.json, image_data.json, VG_100K.',
        'The word vectors data/glove.6B.200d.txt',
        'The detector data/x101_vg.safetensors',
        'The detector data/conditional_detr_vg.safetensors',
        'The word vectors data/glove.6B.300d.txt',
    ]
    assert not (tmp_path / 'work_dirs').exists()


def test_our_figures_stand_beside_the_papers_and_say_that_they_do_not_compare(
    sample_root, tmp_path
):
    table = read_table('sepir', 1).only('predcls', ['PCPL', 'Motif'])
    options = tiny_options(sample_root) | {
        'train_cfg.max_iters': 2,
        'train_cfg.validations': 1,
        'default_hooks.pictures.limit': 0,
    }
    work = Reproduction(table, 'sample', None, 'tiny', options, work_dir=tmp_path)
    text, runs = work.run([1, 2]), sorted(tmp_path.glob('*/plain_motif_vg/seed_*'))
    recall = sum(read_json(run / 'metrics.json')['R@100'] for run in runs) / 2
    assert re.search(rf'Motif +\| +{recall:.1f} \(67.1\) \| +[\d.]+ \(15.3\)', text)
    assert re.search(r'PCPL +\| +- \(52.6\) \| +- \(37.8\)', text)
    assert "do not compare with the paper's: --detector tiny gives a compact model, and" in text
    assert work.file.read_text() == f'{text}\n'

    # Another table finds the row finished, and may ask what it cost.
    row = Row('Motif', {'predcls': [0] * 3}, table.rows[1].config)
    costs = replace(table, number=2, columns=list(COSTS)[:3], rows=[row])
    written = (runs[0] / 'model.safetensors').stat().st_mtime_ns
    text = replace(work, table=costs).run([1])
    assert re.search(r'Motif +\| +0h 0\dm \(0\) \| +0.0 \(0\) \| +0.[1-9] \(0\)', text)
    assert (runs[0] / 'model.safetensors').stat().st_mtime_ns == written

    # A row that is refused leaves the others to run.
    dump(runs[0].parents[1] / 'plain_vctree_vg/seed_1/finished.json', {'format_version': 99})
    rows = [Row('VCTree', row.quoted, 'configs/baselines/plain_vctree_vg.py'), row]
    with pytest.raises(InputError, match=r'VCTree \(predcls\): .* needs a newer mmsgg'):
        (work := replace(work, table=replace(costs, rows=rows))).run([1])
    assert re.search(r'VCTree +\| +failed .*\n\| Motif +\| +0h', work.file.read_text())


def test_training_time_adds_up_the_attempts_of_all_stages(tmp_path):
    for name, first, last in [
        ('pretrain/a', '01 23:30', '02 01:00'),
        ('pretrain/b', '05 10:00', '05 10:30'),
        ('self_train/a', '05 10:30', '05 10:35'),
        ('previous/a', '01 01:00', '01 09:00'),
    ]:
        (tmp_path / name).mkdir(parents=True)
        lines = (f'2026/03/{time}:00 - mmengine - INFO - a\nb\n' for time in (first, last))
        (tmp_path / name / 'run.log').write_text(''.join(lines))
    cost = COSTS['training time']
    assert cost.text(cost.measure(load_config('motif_vg.py'), tmp_path)) == '2h 05m'
