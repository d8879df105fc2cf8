"""Commands and flags. Each command imports its own job, so that it waits for no other's code."""

import atexit
import contextlib
import gc
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from jaxfem.cli.init_job import EXAMPLES, init_job
from jaxfem.cli.terminal import Terminal, exit_status
from jaxfem.errors import InputError, JaxfemError, first_of

app = typer.Typer(
    help="Simulate a solid, and find the material parameters that explain a measurement.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

ConfigFile = Annotated[Path, typer.Argument(help="A TOML config.", show_default=False)]
ConfigOrDeck = Annotated[Path, typer.Argument(help="A TOML config, or a deck (.inp).", show_default=False)]
Dialect = Annotated[
    str | None, typer.Option(help="Read a deck as abaqus or calculix would. By default, as the deck suggests.")
]
Out = Annotated[Path | None, typer.Option(help="Folder for the results. By default, a new one under results/.")]
Set = Annotated[list[str] | None, typer.Option("--set", metavar="PATH=VALUE", help="Change a value of the config.")]
Json = Annotated[bool, typer.Option("--json", help="Print the summary as JSON, and nothing else, to standard output.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the results that jaxfem wrote in the folder.")]
Resume = Annotated[bool, typer.Option("--resume", help="Go on from what an interrupted job left in the folder.")]
Float32 = Annotated[bool, typer.Option("--float32", help="Use single precision rather than double.")]
Animate = Annotated[bool, typer.Option("--animate", help="Also save the motion as a GIF.")]
Laws = Annotated[
    list[Path] | None,
    typer.Option("--laws", "--law", metavar="FILE.py", help="Run this file, so that the config may name its laws."),
]
Hosts = Annotated[
    str | None,
    typer.Option(metavar="LAUNCHER", help="Work with the other processes that slurm, ompi or mpi4py has started."),
]


@app.command()
def run(
    config: ConfigOrDeck,
    out: Out = None,
    overrides: Set = None,
    as_json: Json = False,
    overwrite: Overwrite = False,
    resume: Resume = False,
    float32: Float32 = False,
    animate: Animate = False,
    laws: Laws = None,
    dialect: Dialect = None,
    hosts: Hosts = None,
) -> None:
    """Simulate a config, or an Abaqus or CalculiX deck."""
    with _command(as_json) as terminal, _on_hosts(hosts, float32, terminal):
        if _is_deck(config, dialect, {"--resume": resume, "--animate": animate, "--laws": laws, "--hosts": hosts}):
            from jaxfem.cli.deck_job import run_deck

            run_deck(config, dialect, overrides or [], terminal, out, overwrite)
            return
        from jaxfem.cli.job import Job
        from jaxfem.cli.run_job import run_job

        run_job(Job(config, overrides or [], terminal, laws or []), out, overwrite, resume, animate)


@app.command()
def fit(
    config: ConfigFile,
    out: Out = None,
    overrides: Set = None,
    as_json: Json = False,
    overwrite: Overwrite = False,
    resume: Resume = False,
    float32: Float32 = False,
    animate: Animate = False,
    laws: Laws = None,
    hosts: Hosts = None,
) -> None:
    """Fit a config's parameters to its experiments."""
    with _command(as_json) as terminal, _on_hosts(hosts, float32, terminal):
        from jaxfem.cli.fit_job import fit_job
        from jaxfem.cli.job import Job

        fit_job(Job(config, overrides or [], terminal, laws or []), out, overwrite, resume, animate)


@app.command()
def choose(
    config: ConfigFile,
    family: Annotated[
        str | None, typer.Option(help="rubber, metal or viscoelastic. By default, as the config or its data suggest.")
    ] = None,
    out: Out = None,
    overrides: Set = None,
    as_json: Json = False,
    overwrite: Overwrite = False,
    float32: Float32 = False,
    laws: Laws = None,
) -> None:
    """Fit each law of a family to a config's experiments, and keep the one that predicts best."""
    with _command(as_json) as terminal:
        _set_up_jax(float32)
        from jaxfem.cli.choose_job import choose_job
        from jaxfem.cli.job import Job

        job = Job(config, overrides or [], terminal, laws or [], needs_law=False)
        if "deck" in job.config.table:
            raise InputError(f"{config}: the laws of a deck cannot be chosen; jaxfem fit finds their constants")
        choose_job(job, family, out, overwrite)


@app.command()
def check(
    config: ConfigOrDeck,
    overrides: Set = None,
    as_json: Json = False,
    float32: Float32 = False,
    laws: Laws = None,
    dialect: Dialect = None,
) -> None:
    """Test a config's gradients and how far a finer step and mesh move its predictions, or say what a deck holds."""
    with _command(as_json) as terminal:
        _set_up_jax(float32)
        if _is_deck(config, dialect, {"--laws": laws}):
            from jaxfem.cli.deck_job import check_deck

            check_deck(config, dialect, overrides or [], terminal)
            return
        from jaxfem.cli.check_job import check_job
        from jaxfem.cli.job import Job

        check_job(Job(config, overrides or [], terminal, laws or []))


@app.command()
def export(
    file: Annotated[Path, typer.Argument(help="A fit's folder, a material file, or any config.")],
    to: Annotated[str, typer.Option(help="The program: calculix, abaqus, ansys or lsdyna.", show_default=False)],
    name: Annotated[str, typer.Option(help="The material's name on the card.")] = "FITTED",
    units: Annotated[str | None, typer.Option(help="The card's, such as mm,N,s. By default, the file's.")] = None,
    number: Annotated[int, typer.Option(help="The material's number in Ansys and LS-DYNA.")] = 1,
    overrides: Set = None,
    laws: Laws = None,
) -> None:
    """Print a material as a card for another finite-element program."""
    with _command(as_json=False) as terminal:
        _set_up_jax(float32=False)
        from jaxfem.cli.export_job import export_job

        export_job(file, to, name, units, number, overrides or [], laws or [], terminal)


@app.command()
def demo(
    out: Out = None,
    overrides: Set = None,
    as_json: Json = False,
    overwrite: Overwrite = False,
    float32: Float32 = False,
) -> None:
    """Bend a bar for good, and recover its material from noisy synthetic motion."""
    with _command(as_json) as terminal:
        _set_up_jax(float32)
        from jaxfem.cli.fit_job import fit_job
        from jaxfem.cli.job import Job

        fit_job(Job(EXAMPLES / "demo.toml", overrides or [], terminal), out, overwrite, resume=False, animate=True)


@app.command()
def init(
    example: Annotated[str | None, typer.Argument(help="Leave it out to list them.", show_default=False)] = None,
    out: Annotated[Path, typer.Option(help="The folder to write to.")] = Path(),
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files of the same names.")] = False,
) -> None:
    """Write a commented config to start from."""
    with _command(as_json=False) as terminal:
        init_job(example, out, overwrite, terminal)


@app.command()
def mesh(
    file: Annotated[Path, typer.Argument(help="A mesh file.", show_default=False)],
    scale: Annotated[float, typer.Option(help="Multiply the coordinates, as by 0.001 from mm to m.")] = 1.0,
    draw: Annotated[Path | None, typer.Option(metavar="PNG", help="Draw the sets in this picture.")] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Leave out a keyword or a type of element, such as TIE.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Describe a mesh: its counts, volume, bounds, bodies, sets, quality and repairs."""
    with _command(as_json) as terminal:
        _set_up_jax(float32=False)
        from jaxfem.cli.mesh_job import mesh_job

        mesh_job(file, scale, ignore or [], draw, terminal)


def _is_deck(file: Path, dialect: str | None, only_for_configs: dict[str, object]) -> bool:
    is_deck = file.suffix.lower() == ".inp"
    flags = only_for_configs if is_deck else {"--dialect": dialect}
    if (flag := first_of(name for name, value in flags.items() if value)) is not None:
        raise InputError(f"{flag} is not for a {'deck' if is_deck else 'config'}")
    return is_deck


def _set_up_jax(float32: bool) -> None:
    import jax

    from jaxfem.cli.cache import cache_compilations

    jax.config.update("jax_enable_x64", not float32)
    cache_compilations()


def _on_hosts(launcher: str | None, float32: bool, terminal: Terminal) -> contextlib.AbstractContextManager[None]:
    from jaxfem.cli.hosts import joined

    _set_up_jax(float32)
    return joined(launcher, terminal)


@contextlib.contextmanager
def _command(as_json: bool) -> Iterator[Terminal]:
    terminal = Terminal(as_json)
    try:
        yield terminal
        terminal.check_output()
    except (JaxfemError, OSError, MemoryError) as error:
        terminal.error(str(error) or "there is not enough memory")
        raise typer.Exit(exit_status(error)) from None
    except KeyboardInterrupt as error:
        terminal.error("interrupted; the run or the fit of a config goes on with --resume")
        raise typer.Exit(exit_status(error)) from None


def main() -> None:
    """The `jaxfem` command."""
    # Importing and tracing make millions of objects and little garbage. Searching them took a fifth of the start-up.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    app(prog_name="jaxfem")
