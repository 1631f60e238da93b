"""The Typer application."""

from typing import Annotated

import typer

from cudamigrate import __version__
from cudamigrate.cli import apply, check, rules, run, verify

# Plain help: formatting it with rich would double the start-up time.
app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"cudamigrate {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Turn a CPU-only PyTorch project into one that runs on a GPU, and check that it computes the same thing."""


app.command("apply")(apply.command)
app.command("check")(check.command)
app.command("verify")(verify.command)
app.command("run", context_settings=run.CONTEXT_SETTINGS)(run.command)
app.command("rules")(rules.command)
