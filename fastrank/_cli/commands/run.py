"""`fastrank run`."""

import argparse
import contextlib
import logging
from typing import Any

from ..._base.errors import InputError, require
from ..flags import number
from ..messages import compile_notice, progress_bar, say
from .summary import print_overview

_CONNECT_SECONDS = 10


def _goals(text: str) -> Any:
    if text.strip().lower().startswith("winner") and "=" not in text:
        return text
    try:
        pairs = [part.rpartition("=") for part in text.split(",")]
        return {goal.strip() or "auc": float(value) for goal, _, value in pairs}
    except ValueError:
        raise argparse.ArgumentTypeError(
            "give a standard error such as 1e-4, goals such as ap=1e-3,auc=1e-4, or winner"
        ) from None


def add_parser(commands: Any) -> None:
    """Declare the command."""
    parser = commands.add_parser(
        "run",
        help="simulate a study into an HDF5 file",
        description="Simulate a study into an HDF5 file. The same command resumes or extends it.",
    )
    parser.add_argument("study", help="a study file, or a shipped study's name such as paper")
    parser.add_argument("-o", "--output", required=True, metavar="OUT.h5", help="the results file")
    parser.add_argument(
        "--replicates",
        type=number,
        metavar="N",
        help="in place of the study's; with until, the most",
    )
    parser.add_argument(
        "--until",
        type=_goals,
        metavar="GOAL",
        help="run each point to a standard error, such as 1e-4 or ap=1e-3,auc=1e-4, or to a clear "
        "winner: winner, winner=MARGIN, or by another metric than the AUC, winner@eer",
    )
    parser.add_argument(
        "--method",
        metavar="NAME",
        help="dense, lattice, thinned or sparse; by default it is chosen for each scenario",
    )
    parser.add_argument(
        "--common",
        action="store_true",
        default=None,
        help="let all points share their random numbers",
    )
    parser.add_argument("--seed", type=number, metavar="S", help="in place of the study's")
    parser.add_argument("--threads", type=number, metavar="T", help="default: all cores")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing file")
    parser.set_defaults(execute=_execute)


def _connect(address: str) -> Any:
    distributed = require("distributed", "dask")
    # It would log tracebacks on losing the scheduler, which the run reports in one line.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    if not client.nthreads():
        say("The cluster has no workers yet; waiting for one.")
    return client


def _execute(arguments: argparse.Namespace) -> None:
    from ..._base.files import checked_output
    from ..._run import run
    from ..._simulation.study import Study

    study = Study.read(arguments.study)
    changes = {
        name: getattr(arguments, name)
        for name in ("replicates", "seed", "until", "method", "common")
    }
    if changes := {name: value for name, value in changes.items() if value is not None}:
        study = study.replace(**changes)
    checked_output(arguments.output)
    progress = progress_bar("replicates")
    try:
        with contextlib.ExitStack() as stack:
            client = (
                stack.enter_context(_connect(arguments.scheduler)) if arguments.scheduler else None
            )
            stack.enter_context(compile_notice())
            stack.enter_context(progress)

            results = run(
                study,
                arguments.output,
                executor=client,
                overwrite=arguments.overwrite,
                threads=arguments.threads,
                progress=progress,
            )
    except (KeyboardInterrupt, OSError) as error:
        again = "the same command"
        if arguments.overwrite and progress.begun:
            again += " without --overwrite"
        error.add_note(f"To resume, run {again} again.")
        raise
    print_overview(results)
