import runpy
import shutil
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).parent


def requirements(name: str) -> list[str]:
    lines = (ROOT / 'requirements' / f'{name}.txt').read_text().splitlines()
    return [spec for line in lines if (spec := line.partition('#')[0].strip())]


class WithConfigsAndTools(build_py):
    """Copies into mmsgg/.mim what a checkout only links there: mim and `mmsgg::` look in it."""

    def run(self) -> None:
        super().run()
        target = Path(self.build_lib, 'mmsgg', '.mim')
        shutil.rmtree(target, ignore_errors=True)
        # Those three scripts work on a checkout.
        left_out = shutil.ignore_patterns(
            '__pycache__', 'install.sh', 'quickstart.sh', 'run_tests.sh'
        )
        for name in ('configs', 'tools'):
            shutil.copytree(ROOT / name, target / name, ignore=left_out)
        shutil.copy(ROOT / 'model-index.yml', target)


setup(
    name='mmsgg',
    version=runpy.run_path(str(ROOT / 'mmsgg' / 'version.py'))['__version__'],
    description='Scene graph generation on OpenMMLab',
    long_description=(ROOT / 'README.md').read_text(encoding='utf-8'),
    long_description_content_type='text/markdown',
    license='Apache-2.0',
    packages=find_packages(include=['mmsgg', 'mmsgg.*']),
    package_data={'mmsgg.visualization': ['report.html'], 'mmsgg': ['weights/*']},
    cmdclass={'build_py': WithConfigsAndTools},
    entry_points={'console_scripts': ['mmsgg = mmsgg.__main__:main']},
    python_requires='>=3.14',
    install_requires=requirements('runtime'),
    extras_require={name: requirements(name) for name in ('mmcv-lite', 'onnx', 'tests')},
)
