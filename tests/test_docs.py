"""The manual's examples, run as they are written."""

import json
import re
import shlex
import shutil
from pathlib import Path

from mmsgg.apis import evaluate
from mmsgg.config import build_dataset

from .datasets.test_formats import three_images
from .helpers import ROOT, python


def blocks(page, language):
    text = (ROOT / 'docs' / page).read_text(encoding='utf-8')
    return re.findall(rf'```{language}\n(.*?)```', text, flags=re.DOTALL)


def run_commands(block, folder, train_flags=()):
    for line in block.splitlines():
        _, tool, *arguments = shlex.split(line)
        more = train_flags if tool == 'tools/train.py' else ()
        result = python(ROOT / tool, *arguments, *more, cwd=folder)
        assert result.returncode == 0, result.stdout + result.stderr


def test_the_example_prediction_fits_the_example_annotation(tmp_path):
    (tmp_path / 'gt.json').write_text(blocks('datasets.md', 'json')[0])
    (tmp_path / 'pred.json').write_text(blocks('metrics.md', 'json')[0])
    assert evaluate(tmp_path / 'gt.json', tmp_path / 'pred.json')['R@20'] == 100


def test_the_guide_to_own_data(tmp_path):
    three_images(tmp_path / 'mine').rename(tmp_path / 'mine/all.json')
    no_downloads = '--detector tiny --cfg-options word_vectors.type=LearnedWordVectors'
    flags = [*no_downloads.split(), 'train_cfg.max_iters=20']
    run_commands(blocks('datasets.md', 'bash')[0], tmp_path, flags)
    assert len(list(tmp_path.glob('looks/*.png'))) == 1
    records = json.loads((tmp_path / 'work_dirs/predictions/predictions.json').read_bytes())
    assert [record['triplets'][0] for record in records] == [['人', 'едет на', 'vélo']] * 3


def test_the_guide_to_own_images(detected, tmp_path, monkeypatch):
    shutil.copy(Path(detected[0].work_dir, 'model.safetensors'), tmp_path)
    (tmp_path / 'photos').mkdir()
    shutil.copy(build_dataset(detected[0]).root / 'test/1.png', tmp_path / 'photos')
    run_commands(blocks('predicting.md', 'bash')[0], tmp_path)
    assert (tmp_path / 'out/1_graph.png').exists()
    monkeypatch.chdir(tmp_path)
    exec(blocks('predicting.md', 'python')[0], names := {})
    assert names['graph'].edges[0, 1]['predicate'] == 'on'


def test_links_and_named_files_exist():
    pages = [
        *ROOT.glob('*.md'),
        *(page for d in ('docs', 'configs', 'projects') for page in (ROOT / d).rglob('*.md')),
    ]
    for page in pages:
        text = page.read_text(encoding='utf-8')
        for target in re.findall(r'\]\((?!http)([^)#]+)', text):
            assert (page.parent / target).exists(), (page, target)
        for name in re.findall(r'(?<![\w/.])(?:tools|configs)/[\w/]+\.(?:py|sh)', text):
            assert (ROOT / name).exists(), (page, name)


def test_the_guides_to_self_training_and_onnx(tmp_path):
    three_images(tmp_path / 'mine').rename(tmp_path / 'mine/all.json')
    three_images(tmp_path / 'more').rename(tmp_path / 'more/boxes.json')
    flags = shlex.split(
        'word_vectors.type=LearnedWordVectors train_cfg.max_iters=2 --detector layout'
    )
    run_commands(blocks('self-training.md', 'bash')[0], tmp_path, flags)
    shutil.copy(tmp_path / 'work_dirs/lite_self_train_vg/model.safetensors', tmp_path)
    run_commands(blocks('lite.md', 'bash')[0], tmp_path)
    assert (tmp_path / 'relations.onnx').exists()
