"""`cudamigrate apply`"""

from typing import Annotated

import typer

from cudamigrate.cli.planning import Ignore, Jobs, Paths, Select, plan_paths


def command(
    paths: Paths,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Write nothing; print a patch for `git apply`.")] = False,
    interactive: Annotated[bool, typer.Option("--interactive", "-i", help="Ask about each change.")] = False,
    select: Select = None,
    ignore: Ignore = None,
    jobs: Jobs = None,
) -> None:
    """Migrate projects to the GPU.

    Exits with 0, or with 2 for a wrong call or a file that could not be processed.
    """
    from cudamigrate.cli.deliver import deliver
    from cudamigrate.cli.review import require_terminal

    if interactive:
        require_terminal()
    report = plan_paths(paths, select, ignore, jobs)
    deliver(report, dry_run=dry_run, interactive=interactive)
    raise typer.Exit(2 if report.failed else 0)
