"""`woodfrog serve`: run one service in this process."""

import typer

from woodfrog import settings
from woodfrog.cli import extras
from woodfrog.cli.setting_flags import with_settings
from woodfrog.settings import EmbedderSettings, MemorySettings, SupervisorSettings

app = typer.Typer(help="Run one service. `--port` is the base port for each.", no_args_is_help=True)


@app.command()
@with_settings(MemorySettings)
def memory() -> None:
    """Store and search memories, on the base port."""
    extras.entry_point("memory", "memory")(settings.load(MemorySettings))


@app.command()
@with_settings(EmbedderSettings)
def embedder() -> None:
    """Run the model, on the base port plus 1."""
    extras.entry_point("embedder", "embedder")(settings.load(EmbedderSettings))


@app.command()
@with_settings(SupervisorSettings, EmbedderSettings)
def supervisor() -> None:
    """Start or adopt the embedder and watch it, on the base port plus 2."""
    extras.entry_point("supervisor", "supervisor")(settings.load(SupervisorSettings))
