"""The `cgl` program: select a command, parse its line, and run it."""

import signal
import sys
from functools import partial

import click

from cgl.config.commands import COMMANDS


class _LazyGroup(click.Group):
    """Imports the declarations only once a command is selected, so that `--help` is fast."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, entry.summary) for name, entry in COMMANDS.items()])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        from cgl.config.command_line import build_parser

        parser = build_parser(cmd_name)
        parser.callback = partial(_run_command, cmd_name)
        return parser


@click.group(cls=_LazyGroup)
@click.version_option(package_name="cgl", message="%(version)s")
def _parse_and_run() -> None:
    """Advertisement layouts for product photos. Locations are local paths or s3:// URIs."""


def _run_command(command_name: str, /, verbose: bool, **_: object) -> None:
    from cgl.cli.diagnostics import log_to_stderr, report_errors
    from cgl.config.command_line import get_explicit_values

    values = get_explicit_values(click.get_current_context())
    del values["verbose"]
    with log_to_stderr(verbose), report_errors():
        from cgl.cli.handlers import run_handler

        run_handler(command_name, values)


def main() -> None:
    is_terminated = False

    def handle_sigterm(*_: object) -> None:
        nonlocal is_terminated
        is_terminated = True
        # Not SystemExit: inside a blocking call, Ray replaces its exit status with 1.
        raise KeyboardInterrupt

    # Schedulers stop a job with SIGTERM. It then saves its state, as after Ctrl-C.
    signal.signal(signal.SIGTERM, handle_sigterm)
    try:
        _parse_and_run(prog_name="cgl")
    except SystemExit:
        if is_terminated:
            sys.exit(128 + signal.SIGTERM)
        raise
