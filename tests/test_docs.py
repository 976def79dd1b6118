import os
import re

from mmsgg.apis import evaluate

from .helpers import ROOT, python, tiny_flags


def blocks(page, language):
    text = (ROOT / 'docs' / page).read_text(encoding='utf-8')
    return re.findall(rf'```{language}\n(.*?)```', text, flags=re.DOTALL)


def test_the_example_prediction_fits_the_example_annotation(tmp_path):
    (tmp_path / 'gt.json').write_text(blocks('datasets.md', 'json')[0])
    (tmp_path / 'pred.json').write_text(blocks('metrics.md', 'json')[0])
    assert evaluate(tmp_path / 'gt.json', tmp_path / 'pred.json')['R@20'] == 100


def test_the_example_head_self_trains(sample_root, tmp_path):
    (tmp_path / 'configs').symlink_to(ROOT / 'configs')
    for block in blocks('architecture.md', 'python'):
        (tmp_path / block.split()[1]).write_text(block)
    env = os.environ | {'PYTHONPATH': str(tmp_path)}
    result = python(
        ROOT / 'tools/train.py', 'my_config.py', *tiny_flags(sample_root), cwd=tmp_path, env=env
    )
    assert result.returncode == 0, result.stderr
    assert 'Self-training by predicate' in result.stdout
