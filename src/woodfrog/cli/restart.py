"""`woodfrog restart` and `woodfrog decisions`: the commands that call the supervisor."""

from typing import Annotated

import typer

from woodfrog.cli.options import DryRun, connected
from woodfrog.cli.output import Output
from woodfrog.client import Client
from woodfrog.errors import Reason


@connected
def restart(
    frog: Client,
    out: Output,
    embedder: Annotated[
        str | None, typer.Argument(metavar="[EMBEDDER]", help="Its name, if there are several.")
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Restart the embedder, if the policy allows. Nothing overrides a refusal."""
    reply = frog.restart(embedder=embedder, validate_only=dry_run)
    decision = reply.decision
    if decision.action == "refuse":
        out.result(reply, lambda: None)
        raise Reason.RESTART_REFUSED.error(
            f"a restart would be refused: {decision.message}", retry_after=decision.wait_seconds
        )
    if reply.restarted:
        effect = "restarted"
    else:
        effect = (
            "nothing to restart" if decision.action == "start" else "a restart would be allowed"
        )
    out.result(reply, f"{effect}: {decision.message}")


@connected
def decisions(
    frog: Client,
    out: Output,
    limit: Annotated[int, typer.Option(help="The most decisions to show.")] = 20,
) -> None:
    """List the restart policy's decisions, newest first."""
    found = frog.decisions(limit=limit)
    rows = [
        (d.time, d.embedder, d.action, f"{d.message} [{d.reason}, by {d.trigger}]") for d in found
    ]
    out.result(found, lambda: out.table(["time", "embedder", "action", "why"], rows))
