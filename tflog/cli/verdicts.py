"""Commands that say what failed: explain, triage and rules."""

from __future__ import annotations

import os
from collections.abc import Iterator
from difflib import get_close_matches

import click

from tflog.analysis import Masking
from tflog.cli import options
from tflog.cli.output import emit, progress_bar, refuse_to_overwrite, width
from tflog.diagnose.catalogue import KINDS
from tflog.errors import TflogError
from tflog.report import Json
from tflog.report.document import explain_document
from tflog.report.text import render_text
from tflog.report.wording import as_json


@click.command(
    epilog=options.examples(
        "tflog explain debug.log",
        "tflog explain debug.log console.txt --format markdown",
        "terraform apply -auto-approve 2>&1 | tflog explain - --check",
    )
)
@options.files
@options.formats("text", "markdown", "json", "html")
@options.output
@options.run
@click.option("--check", is_flag=True, help="Exit with 1 if the run has a cause.")
@options.masking
def explain(
    files: tuple[str, ...], form: str, output: str | None, run: int | None, check: bool, masking: Masking
) -> None:
    """Say what failed, why, and what to do next.

    Give a debug log, console output, or both; "-" is standard input.
    """
    with options.analysed(files, masking, output) as analysis:
        document = explain_document(analysis, run)
        if form == "html":
            from tflog.report.html import render_html

            emit(render_html(analysis, document), output)
        elif form == "markdown":
            from tflog.report.markdown import render_markdown

            emit(render_markdown(analysis, document), output)
        else:
            emit(as_json(document) if form == "json" else render_text(document, width(output)), output)
    if check and analysis.pick(run).causes:
        raise SystemExit(1)


@click.command(
    epilog=options.examples("tflog triage nightly-logs/", "tflog triage nightly-logs/ --format csv -o triage.csv")
)
@click.argument("folder", metavar="DIR", type=click.Path())
@options.formats("text", "markdown", "json", "csv")
@options.output
@options.masking
def triage(folder: str, form: str, output: str | None, masking: Masking) -> None:
    """Group every log under a folder by its cause."""
    from tflog.report import triage as report

    if not os.path.isdir(folder):
        raise TflogError(f"{folder}: {'is not a folder' if os.path.exists(folder) else 'no such folder'}")
    rows: list[Json] = []
    paths = []
    for parent, folders, names in os.walk(
        folder, onerror=lambda error: rows.append(report.unreadable(error.filename, error.strerror or ""))
    ):
        folders[:] = [name for name in folders if name not in (".git", ".terraform")]
        for path in (os.path.join(parent, name) for name in names):
            if os.path.isfile(path):
                paths.append(path)
            else:
                rows.append(report.unreadable(path, "not a regular file"))
    if not paths and not rows:
        raise TflogError(f"{folder}: holds no files")
    refuse_to_overwrite([output], paths)
    with progress_bar("Analysing") as progress:
        for row in _examine_all(paths, masking):
            rows.append(row)
            progress(len(rows), len(paths))
    document = report.triage_document(rows)
    renderers = {"markdown": report.triage_markdown, "json": as_json, "csv": report.triage_csv}
    emit(renderers[form](document) if form in renderers else report.render_triage(document, width(output)), output)


def _examine_all(paths: list[str], masking: Masking, workers: int | None = None) -> Iterator[Json]:
    import signal
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    from tflog.report.triage import examine, unreadable

    # Ctrl-C ends the workers at once, without a traceback from each.
    pool = ProcessPoolExecutor(workers, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_DFL))
    try:
        for path, future in [(path, pool.submit(examine, path, masking)) for path in paths]:
            try:
                yield future.result()
            except BrokenExecutor:  # a worker was killed; alone, each file shows whether it was the reason
                yield from (
                    [unreadable(path, "the process that analysed it died")]
                    if workers
                    else _examine_all([path], masking, 1)
                )
    finally:
        pool.shutdown(cancel_futures=True)


@click.command(epilog=options.examples("tflog rules", "tflog rules not-found-after-create"))
@click.argument(
    "kind", required=False, shell_complete=lambda _, __, typed: [name for name in KINDS if name.startswith(typed)]
)
@options.formats("text", "markdown")
@options.output
def rules(kind: str | None, form: str, output: str | None) -> None:
    """List the kinds of finding, or explain one."""
    from tflog.report.catalogue import catalogue_markdown, render_kind, render_kinds

    if kind and kind not in KINDS:
        near = get_close_matches(kind, KINDS, 3, 0.4)
        raise TflogError(
            f"no kind {kind}; " + (f"did you mean {' or '.join(near)}?" if near else "`tflog rules` lists them")
        )
    if form == "markdown":
        emit(catalogue_markdown(kind), output)
    else:
        emit(render_kind(KINDS[kind], width(output)) if kind else render_kinds(width(output)), output)
