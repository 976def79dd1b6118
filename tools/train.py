"""Run every stage of a config, test the best weights, write metrics.json and model.safetensors."""

import argparse
import shlex
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from mmsgg.cli import add_config_arguments, config_from, plain_errors


def resume_command(resume: str | bool | None) -> str:
    """Return this command with a bare --resume, which takes the run's newest checkpoint."""
    old = ('--resume', resume, f'--resume={resume}')
    arguments = [word for word in sys.argv[1:] if word not in old]
    tool = sys.argv[0] if sys.argv[0].startswith('mmsgg ') else f'python {shlex.quote(sys.argv[0])}'
    return f'{tool} {shlex.join(arguments)} --resume'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_config_arguments(parser)
    parser.add_argument(
        '--resume',
        nargs='?',
        const=True,
        metavar='CHECKPOINT',
        help="continue the run in the work dir, or from a stage's latest.safetensors",
    )
    parser.add_argument('--amp', action='store_true', help='train in bfloat16 mixed precision')
    parser.add_argument(
        '--auto-scale-lr', action='store_true', help='scale the learning rate with the total batch'
    )
    args = parser.parse_args()
    options = {
        'resume': args.resume,
        'optim_wrapper.type': 'BFloat16OptimWrapper' if args.amp else None,
        'auto_scale_lr.enable': args.auto_scale_lr or None,
    }

    with plain_errors(f'To continue from the last validation: {resume_command(args.resume)}'):
        from mmsgg.apis import run_training

        run_training(config_from(args, options))


if __name__ == '__main__':
    main()
