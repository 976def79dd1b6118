import json
import os
import re
import shutil
import subprocess
from urllib.parse import unquote

import pytest

from mmsgg.analysis import read_analysis
from mmsgg.apis import run_training
from mmsgg.config import build_dataset
from mmsgg.visualization.charts import BOTTOM, LEFT, RIGHT, TOP, line_chart
from mmsgg.visualization.report import write_report

from .helpers import dump, tiny_config

NAME = '<img src=x onerror=alert(1)> & $\\'
# The page forbids scripts, so a frame around it does the measuring.
PROBE = """<iframe src="report.html" width="1200" height="800" onload="
  const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  document.body.textContent = encodeURIComponent(JSON.stringify({
    images: all('img').map(image => image.naturalWidth),
    lines: all('polyline').map(line => line.getBBox().width),
    names: all('#predicates td.text').map(cell => cell.textContent),
    recall: all('#scores td')[0].textContent,
    confused: all('#confusion span').map(cell => cell.textContent),
    counted: all('#confusion td').reduce((sum, cell) => sum + Number(cell.title), 0),
    causes: all('#causes td:nth-child(2)').reduce((sum, cell) => sum + Number(cell.textContent), 0),
    requests: this.contentWindow.performance.getEntriesByType('resource').length,
    overflow: page.documentElement.scrollWidth > 1200,
  }))"></iframe>"""


@pytest.fixture(scope='module')
def run(trained, sample_root, tmp_path_factory):
    """The folder and the scores of a run in which one predicate is named like markup."""
    folder, root = tmp_path_factory.mktemp('report'), build_dataset(trained[0]).root
    coco = json.loads((root / 'train.json').read_text())
    coco['rel_categories'][0]['name'] = NAME
    (folder / 'train').symlink_to(root / 'train')
    dataset = dict(_delete_=True, type='CocoDataset', data_root=str(dump(folder / 'a.json', coco)))
    cfg = tiny_config(sample_root, folder / 'run', {'default_hooks.logger.interval': 2})
    cfg.merge_from_dict({'dataset': dataset})
    return folder / 'run', run_training(cfg)


def test_the_page_in_a_browser(run, tmp_path):
    if not (browser := next(filter(None, map(shutil.which, ('chromium', 'google-chrome'))), None)):
        pytest.skip('neither chromium nor google-chrome is on the PATH')
    shutil.copy(run[0] / 'report.html', tmp_path)
    (tmp_path / 'probe.html').write_text(PROBE)
    flags = (
        '--headless --disable-gpu --disable-background-networking --disable-component-update '
        '--no-first-run --allow-file-access-from-files --dump-dom'
    )
    as_root = ['--no-sandbox'] * (hasattr(os, 'geteuid') and os.geteuid() == 0)
    command = [
        browser,
        *flags.split(),
        *as_root,
        f'--user-data-dir={tmp_path}/profile',
        (tmp_path / 'probe.html').as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(unquote(re.search('<body>(.*?)\\s*</body>', dom, re.DOTALL)[1]))
    assert seen['images'] == [1300]
    assert len(seen['lines']) >= 2 * (2 + 3) + 2
    assert min(seen['lines'][2:]) > 100  # the first two are against the threshold
    assert NAME in seen['names']
    assert NAME in seen['confused']
    assert seen['counted'] == sum(read_analysis(run[0] / 'analysis.json')['misses']['20'].values())
    assert seen['causes'] == pytest.approx(100, abs=0.2)
    assert seen['recall'] == f'{run[1]["R@20"]:.2f}'
    assert (seen['requests'], seen['overflow']) == (0, False)


def test_names_stay_text_and_an_unfinished_run_has_a_report(run, tmp_path):
    page = (run[0] / 'report.html').read_text(encoding='utf-8')
    assert NAME not in page
    assert '&lt;img src=x' in page
    folder = shutil.copytree(run[0], tmp_path / 'run', ignore=shutil.ignore_patterns('m*.*'))
    with next(folder.glob('self_train/*/vis_data/scalars.json')).open('a') as log:
        log.write('{"loss": 0.')
    page = write_report(folder).read_text(encoding='utf-8')
    assert 'no test scores' in page
    assert 'Pseudo-labels so far' in page


def test_a_chart_spans_its_area_from_zero():
    chart = line_chart('', {'a': [(0, 0), (50, 4), (100, 1)], 'b': []})
    assert chart.lines == {
        'a': [(LEFT, BOTTOM), ((LEFT + RIGHT) / 2, TOP), (RIGHT, BOTTOM - (BOTTOM - TOP) / 4)]
    }
    assert (chart.y_ticks[0], chart.x_ticks[-1]) == ((BOTTOM, '0'), (RIGHT, '100'))
