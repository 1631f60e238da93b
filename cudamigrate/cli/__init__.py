"""The command line. Commands import what they need when they run, so that `--help` stays quick."""

import io
import sys


def main() -> None:
    from cudamigrate.cli.app import app
    from cudamigrate.errors import UsageError

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a file's name must not crash an ASCII terminal
    try:
        app(prog_name="cudamigrate")
    except UsageError as error:
        from cudamigrate.reports.terminal import Paint

        paint = Paint.on(sys.stderr)
        print(paint("error:", "red"), "\n".join(map(paint, str(error).split("\n"))), file=sys.stderr)
        sys.exit(2)
