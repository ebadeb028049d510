"""A survey as one page to hand over, whose size does not grow with the number of detections."""

import logging
import re
from datetime import date
from pathlib import Path, PureWindowsPath
from typing import Any

import pandas as pd

from dunnock.backbones.languages import names_in_language
from dunnock.errors import AudioError
from dunnock.files import PathLike, check_writable
from dunnock.review.precision import survey_precision
from dunnock.survey.folder import Survey
from dunnock.survey.summary.counts import Counts
from dunnock.survey.summary.evidence import FOUND, strong_score, usual_threshold
from dunnock.survey.summary.positions import Secrecy, site_positions
from dunnock.survey.summary.saving import warn_if_revealed
from dunnock.survey.summary.songs import song_batches
from dunnock.taxa.kinds import is_species
from dunnock.view.html import is_own_page, write_page
from dunnock.view.reports.activity import Activity
from dunnock.view.reports.examples import MOST_RECORDS, Example, Examples
from dunnock.view.reports.site_plan import site_plan
from dunnock.view.reports.tables import MOST_SITES, absent_table, presence_blocks, site_table, species_table

log = logging.getLogger(__name__)

REPORT = "report.html"
MOST_FILES_NAMED = 2000
MOST_REMARKS = 200
MOST_SITE_CHARTS = 600
# A remark on a position that Dunnock cannot read quotes it, and a person may well be able to.
_QUOTED_POSITION = re.compile(r""", ['"].*?['"],(?= cannot be read as a latitude)""")


def report(
    folder: PathLike,
    output: PathLike | None = None,
    *,
    title: str | None = None,
    nights: bool = False,
    blur_km: float | None = None,
    positions: bool = True,
    charts: PathLike | None = None,
    language: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write which species were at which site, with their activity and playable songs, as one HTML file.

    A song whose excerpt may hold speech is passed over, and the next takes its place.

    Args:
        folder: A folder made by `analyze`. Its review decisions are applied.
        output: The file to write; by default FOLDER/report.html, where an earlier report is replaced.
        title: The heading; by default it names the folder.
        nights: Let days run from noon to noon, and count only songs and sound from sunset to sunrise.
        blur_km: Give each position as the middle of a square this wide, and no plan of the sites.
        positions: If False, give no positions, and no times of sunrise and sunset.
        charts: A folder in which to save each species' activity charts, and a table of their numbers.
        language: The language of the common names, such as "de".
        overwrite: Replace any other file of that name, or an earlier report whose recordings can no longer be read.

    Returns:
        The path of the file.

    Example:
        >>> dunnock.report("results/", title="Breeding birds of Alder carr, 2026")
    """
    survey, secrecy = Survey(folder), Secrecy(blur_km, positions)
    path = Path(folder, REPORT) if output is None else Path(output)
    check_writable(path, overwrite=overwrite or (output is None and is_own_page(path)))
    with names_in_language(language):
        examples = Examples(survey, nights=nights)
        counts = Counts(survey, map(examples.add, song_batches(survey, every_state=True)), nights=nights)
        activity = Activity(counts, site_positions(survey, secrecy, roughly=True))
        content = _content(counts, examples, activity, secrecy)
    silent = [example.card for row in content["species"] for example in row["examples"] if example.card.problem]
    if silent:
        cause = f"{len(silent)} example(s) cannot be read, such as {silent[0].file}: {silent[0].problem}"
        if path.exists() and not overwrite and len(silent) > unreadable_cards(path):
            raise AudioError(f"{cause}. The earlier {path} is kept; plug the recordings in, or replace it with --force")
        log.warning("%s", cause)
    with names_in_language(language):
        if charts is not None:
            from dunnock.view.reports.chart_files import save_charts  # Matplotlib is slow to load.

            save_charts(activity, [row["label"] for row in content["species"]], Path(charts), overwrite=overwrite)
        write_page(path, "report.html", title=title or f"Acoustic survey: {survey.folder.name}", **content)
    warn_if_revealed(survey, secrecy, path.name)
    return path


def unreadable_cards(path: Path) -> int:
    """Count the examples that are missing from a report, since their recordings could not be read."""
    return path.read_bytes().count(b"<p>The recording cannot be read")


def _content(counts: Counts, examples: Examples, activity: Activity, secrecy: Secrecy) -> dict[str, Any]:
    survey, evidence = counts.survey, counts.evidence()
    sites, species = site_table(counts, site_positions(survey, secrecy), evidence), species_table(counts, evidence)
    labels, sounds = species.index.tolist(), counts.sites().groupby("label")["songs"].sum()
    cards = examples.of(labels)
    evidence = _with_anchors(evidence, cards, sites)
    review = evidence[["confirmed", "wrong", "renamed"]].sum().to_dict()
    # An estimate takes a second pass over the detections.
    estimates = survey_precision(survey).set_index("label") if any(review.values()) else pd.DataFrame()
    species = species.join(estimates.reindex(columns=["precision", "precision_low", "precision_high"]))
    return {
        "made": date.today(),
        "method": _method(counts, secrecy) | {"review": review},
        "joining": survey.joining,
        "nights": counts.nights,
        "left_out": counts.left_out,
        "secrecy": secrecy,
        "recordings": len(counts.files),
        "untimed": counts.untimed,
        "effort_s": sites["effort_s"].sum(),
        "dates": sorted(set(counts.effort["date"])),
        "effort_charts": activity.effort_charts(),
        "site_count": len(sites),
        "sites": sites[:MOST_SITES].to_dict("records"),
        "plan": site_plan(sites[:MOST_SITES]) if secrecy.is_exact else None,
        "blocks": presence_blocks(evidence, sites, labels, counts.targets),
        "species": _accounts(species, evidence, cards, activity),
        "is_full": (evidence["songs"] + evidence["unexpected"] > 0).sum() > MOST_RECORDS,
        "absent": absent_table(counts, evidence).to_dict("records"),
        "other_sounds": {label: count for label, count in sounds.items() if count and not is_species(str(label))},
        **_problems(survey.files, secrecy),
    }


def _with_anchors(evidence: pd.DataFrame, cards: dict[str, list[Example]], sites: pd.DataFrame) -> pd.DataFrame:
    """Sort the rows by site, and give each the `anchor` of its first card, or "" if it has none."""
    anchors: dict[tuple[str, str], str] = {}
    for number, (label, own) in enumerate(cards.items()):
        for place, example in enumerate(own):
            anchors.setdefault((label, example.card.site), f"song-{number}-{place}")
    evidence = evidence.merge(sites[["site", "number"]]).sort_values("number", kind="stable")
    return evidence.assign(
        anchor=[anchors.get(key, "") for key in zip(evidence["label"], evidence["site"], strict=True)]
    )


def _accounts(
    species: pd.DataFrame, evidence: pd.DataFrame, cards: dict[str, list[Example]], activity: Activity
) -> list[dict[Any, Any]]:
    """Give each species' totals with its rows by site, its charts and its cards."""
    found = evidence[evidence["grade"].isin(FOUND) & (evidence["number"] <= MOST_SITES)]
    accounts = species.reset_index(names="label").to_dict("records")
    for account in accounts:
        label = account["label"]
        is_split = account["sites"] > 1 and len(found) <= MOST_SITE_CHARTS
        account["by_site"] = found[found["label"] == label].to_dict("records")
        account["charts"] = activity.song_charts(label)
        account["site_charts"] = activity.site_charts(label) if is_split else {}
        account["examples"] = cards.get(label, [])
    return accounts


def _problems(files: pd.DataFrame, secrecy: Secrecy) -> dict[str, Any]:
    """Name each recording that failed, was silent or was read in part. Give other remarks once for each site."""
    noted = files[(files["status"] != "ok") | (files["message"] != "")]
    if not secrecy.is_exact:
        noted = noted.assign(message=[_QUOTED_POSITION.sub("", message) for message in noted["message"]])
    # With the folder, since recorders on one schedule give their files the same names.
    noted = noted.assign(name=[Path(*Path(file).parts[-2:]).as_posix() for file in noted["file"]])
    noted = noted.assign(effort_s=noted["effort_s"].mask(noted["status"] == "failed", 0.0))
    is_lost = (noted["status"] != "ok") | (noted["effort_s"] == 0)
    lost = noted[is_lost].sort_values("status", kind="stable")
    # What a whole site shares, such as its sample rate, needs no list of its recordings.
    site_sizes = lost["site"].map(files["site"].value_counts())
    is_shared = (lost["status"] == "partial") & (
        lost.groupby(["site", "message"])["file"].transform("size") == site_sizes
    )
    lost = lost.assign(name=lost["name"].mask(is_shared & (site_sizes > 1), ""))
    alike = lost[:MOST_FILES_NAMED].groupby(["status", "site", "message"], sort=False)
    remarks = (
        noted[~is_lost].groupby(["site", "message"], sort=False).agg(count=("file", "size"), name=("name", "first"))
    )
    return {
        "lost": alike.agg(names=("name", list), effort_s=("effort_s", "sum")).reset_index().to_dict("records"),
        "lost_count": len(lost),
        "lost_unnamed": max(len(lost) - MOST_FILES_NAMED, 0),
        "remarks": remarks[:MOST_REMARKS].reset_index().to_dict("records"),
        "remarks_unnamed": max(len(remarks) - MOST_REMARKS, 0),
    }


def _method(counts: Counts, secrecy: Secrecy) -> dict[str, Any]:
    survey, about = counts.survey, counts.survey.about
    thresholds, usual = about.get("thresholds", {}), usual_threshold(survey)
    listed = thresholds if survey.joining.bouts else counts.classes
    return {
        # The folders above it are the user's own business. Windows' rules split a path at either slash.
        "model": PureWindowsPath(about.get("model", "")).name,
        "recipe": about.get("recipe", ""),
        "sha256": about.get("sha256", ""),
        "classes": len(survey.classes),
        "ready_made": about.get("keeps_species", False),
        "species_list": "species" in about,
        "place": [about[name] for name in ("lat", "lon") if name in about and secrecy.is_exact],
        "week": about.get("week"),
        "version": about.get("written_by", ""),
        "analysed_at": about.get("analysed_at", ""),
        "channel": about.get("channel"),
        "notice": about.get("notice", ""),
        "threshold": usual,
        "other_thresholds": {label: thresholds[label] for label in listed if thresholds.get(label, usual) != usual},
        "strong_score": strong_score(usual or 0.0),
        "zones": sorted(set(counts.effort["timezone"])),
    }
