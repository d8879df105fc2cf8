"""`jaxfem run`: simulate a config or, if it has only experiments, predict those."""

from pathlib import Path

from jaxfem.cli.findings import load_experiments, present
from jaxfem.cli.job import Job
from jaxfem.cli.recording import record
from jaxfem.errors import SimulationError
from jaxfem.fitting import predict
from jaxfem.io.results import STATE


def run_job(job: Job, out: Path | None, overwrite: bool, resume: bool, animate: bool) -> None:
    config = job.config
    job.choose_folder(out, overwrite, STATE if resume else None)
    if config.describes_a_run:
        try:
            record(job, config.model, animate, resume)
        except SimulationError as error:
            job.finish(str(error))
            raise
    else:
        experiments = load_experiments(job, config.model)
        with job.terminal.progress(), config.blamed():
            predictions = predict(experiments, config.model)
        job.describe(config.model)
        present(job, predictions)
    job.finish()
