"""A survey as one page to hand over, whose size does not grow with the number of detections."""

import logging
from datetime import date
from pathlib import Path, PureWindowsPath
from statistics import mode
from typing import Any

import pandas as pd

from dunnock.backbones.languages import shown_in
from dunnock.errors import AudioError
from dunnock.files import PathLike, check_writable
from dunnock.review.precision import survey_precision
from dunnock.store.decisions import read_decisions
from dunnock.survey.folder import Survey
from dunnock.survey.summary.counts import Counts
from dunnock.survey.summary.songs import song_batches
from dunnock.taxa.kinds import is_species
from dunnock.view.html import is_own_page, write_page
from dunnock.view.reports.activity import Activity
from dunnock.view.reports.examples import Examples
from dunnock.view.reports.site_plan import site_plan
from dunnock.view.reports.tables import MOST_SITES, presence_blocks, site_table, species_table

log = logging.getLogger(__name__)

REPORT = "report.html"
MOST_PROBLEMS = 100


def report(
    folder: PathLike,
    output: PathLike | None = None,
    *,
    title: str | None = None,
    language: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write which species were at which site, with their activity and playable songs, as one HTML file.

    Args:
        folder: A folder made by `analyze`. Its review decisions are applied.
        output: The file to write; by default FOLDER/report.html, where an earlier report is replaced.
        title: The heading; by default it names the folder.
        language: That of the common names, such as "de".
        overwrite: Replace any other file of that name, or an earlier report whose recordings can no longer be read.

    Returns:
        The path of the file.

    Example:
        >>> dunnock.report("results/", title="Breeding birds of Alder carr, 2026")
    """
    survey = Survey(folder)
    path = Path(folder, REPORT) if output is None else Path(output)
    check_writable(path, overwrite=overwrite or (output is None and is_own_page(path)))
    with shown_in(language):
        content = _content(survey)
    silent = [example.card for row in content["species"] for example in row["examples"] if example.card.problem]
    if silent:
        cause = f"{len(silent)} example(s) cannot be read, such as {silent[0].file}: {silent[0].problem}"
        if path.exists() and not overwrite and len(silent) > silent_cards(path):
            raise AudioError(f"{cause}. The earlier {path} is kept; plug the recordings in, or replace it with --force")
        log.warning("%s", cause)
    with shown_in(language):
        write_page(path, "report.html", title=title or f"Acoustic survey: {survey.folder.name}", **content)
    return path


def silent_cards(path: Path) -> int:
    """How many of a report's examples are missing, since their recordings could not be read."""
    return path.read_bytes().count(b"<p>The recording cannot be read")


def _content(survey: Survey) -> dict[str, Any]:
    examples = Examples(survey)
    counts = Counts(survey, map(examples.add, song_batches(survey)))
    found, activity, files = counts.species(), Activity(counts), counts.files
    found = found[found["songs"] > 0]
    sites, species = site_table(survey, counts, found), species_table(counts, found)
    labels, cards = species.index.tolist(), examples.of(species.index.tolist())
    decisions, by_site = read_decisions(survey.folder), counts.sites()
    # An estimate takes a second pass over the detections.
    estimates = survey_precision(survey).set_index("label") if len(decisions) else pd.DataFrame()
    precision = estimates.reindex(columns=["precision", "precision_low", "precision_high"])
    totals = by_site.groupby("label")[["songs", "effort_s"]].sum()
    is_a_species = totals.index.map(is_species).to_numpy(bool)
    absent = totals[(totals["songs"] == 0) & is_a_species]
    problems = _problems(files)
    return {
        "made": date.today(),
        "method": _method(survey, counts, decisions),
        "joining": survey.joining,
        "recordings": len(files),
        "untimed": counts.untimed,
        "effort_s": sites["effort_s"].sum(),
        "dates": sorted(set(counts.effort["date"])),
        "effort_charts": activity.effort_charts(),
        "site_count": len(sites),
        "sites": sites[:MOST_SITES].to_dict("records"),
        "plan": site_plan(sites[:MOST_SITES]),
        "blocks": presence_blocks(by_site, sites, labels),
        "species": [
            row | {"charts": activity.song_charts(row["label"]), "examples": cards.get(row["label"], [])}
            for row in species.join(precision).reset_index(names="label").to_dict("records")
        ],
        "absent": absent.index[absent["effort_s"] > 0].tolist(),
        "unheard": absent.index[absent["effort_s"] == 0].tolist(),
        "other_sounds": totals.loc[~is_a_species & (totals["songs"] > 0), "songs"].to_dict(),
        "problems": problems[:MOST_PROBLEMS].to_dict("records"),
        "problem_count": problems["count"].sum(),
    }


def _problems(files: pd.DataFrame) -> pd.DataFrame:
    """A row for each site and cause, the worst first, with the `count` of its recordings and the first `file`."""
    remarked = files[(files["status"] != "ok") | (files["message"] != "")]
    remarked = remarked.sort_values("status", key=lambda status: status.map({"failed": 0, "partial": 1}), kind="stable")
    alike = remarked.groupby(["site", "message"], sort=False)
    return alike.agg(count=("file", "size"), file=("file", "first"), effort_s=("effort_s", "sum")).reset_index()


def _method(survey: Survey, counts: Counts, decisions: pd.DataFrame) -> dict[str, Any]:
    about = survey.about
    thresholds = about.get("thresholds", {})
    usual = mode(thresholds.values()) if thresholds else None
    listed = thresholds if survey.joining.bouts else counts.classes
    return {
        # The folders above it are the user's own business. Windows' rules part a path at either slash.
        "model": PureWindowsPath(about.get("model", "")).name,
        "recipe": about.get("recipe", ""),
        "sha256": about.get("sha256", ""),
        "classes": len(survey.classes),
        "ready_made": about.get("keeps_species", False),
        "species_list": "species" in about,
        "place": [about[name] for name in ("lat", "lon") if name in about],
        "week": about.get("week"),
        "version": about.get("written_by", ""),
        "analysed_at": about.get("analysed_at", ""),
        "channel": about.get("channel"),
        "notice": about.get("notice", ""),
        "threshold": usual,
        "other_thresholds": {label: thresholds[label] for label in listed if thresholds.get(label, usual) != usual},
        "verdicts": decisions["verdict"].value_counts().to_dict(),
        "zones": sorted(set(counts.effort["timezone"])),
    }
