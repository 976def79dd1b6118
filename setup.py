import runpy
from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).parent


def requirements(name: str) -> list[str]:
    lines = (ROOT / 'requirements' / f'{name}.txt').read_text().splitlines()
    return [spec for line in lines if (spec := line.partition('#')[0].strip())]


setup(
    name='mmsgg',
    version=runpy.run_path(str(ROOT / 'mmsgg' / 'version.py'))['__version__'],
    description='Scene graph generation on OpenMMLab',
    long_description=(ROOT / 'README.md').read_text(encoding='utf-8'),
    long_description_content_type='text/markdown',
    license='Apache-2.0',
    packages=find_packages(include=['mmsgg', 'mmsgg.*']),
    python_requires='>=3.11',
    install_requires=requirements('runtime'),
    extras_require={name: requirements(name) for name in ('mmcv-lite', 'tests')},
)
