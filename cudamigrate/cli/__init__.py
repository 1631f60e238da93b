"""The command line. Commands import what they need when they run, so that `--help` stays quick."""

import contextlib
import gc
import io
import sys


def start() -> None:
    """`main` as a process of its own, where the cycle collector is a large part of a short run."""
    gc.disable()  # only the analysis makes much garbage, and the planner collects that itself
    try:
        main()
    finally:
        gc.freeze()  # or the interpreter walks them all once more as it exits


def main() -> None:
    from cudamigrate.cli.app import app
    from cudamigrate.errors import UsageError

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a file's name must not crash an ASCII terminal
    try:
        try:
            app(prog_name="cudamigrate")
        finally:
            sys.stdout.flush()  # a patch that did not fit on the disk must not end in status 0, or 1
    except (UsageError, OSError) as error:
        from cudamigrate.reports.terminal import Paint

        paint = Paint.on(sys.stderr)
        print(paint("error:", "red"), "\n".join(map(paint, str(error).split("\n"))), file=sys.stderr)
        if isinstance(error, OSError):
            with contextlib.suppress(OSError):
                sys.stdout.close()  # or Python would fail to flush it once more on its way out
        sys.exit(2)
