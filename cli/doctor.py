"""`abl doctor`"""

import click

from abl.cli.console import say


@click.command()
def doctor() -> None:
    """Check SWI-Prolog, pyswip, torch and the GPU, and say how to mend them."""
    from abl.health import examine

    reports = examine()
    for report in reports:
        status, style = ("ok", "green") if report.fine else ("missing", "red")
        if not report.fine and not report.needed:
            status, style = "absent", "yellow"
        say(f"{status:8}{report.part:12}{report.found}", style)
        if report.remedy:
            say(f"{'':20}{report.remedy}")
    if any(report.needed and not report.fine for report in reports):
        raise SystemExit(1)
