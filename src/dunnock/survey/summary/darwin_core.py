"""A Darwin Core Archive with an event for each recording, and an occurrence for each confirmed song.

It follows the Darwin Core text guide (https://dwc.tdwg.org/text/) and GBIF's layout for sampling events.
"""

import io
import logging
import re
import uuid
import zipfile
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

import pandas as pd

from dunnock.labels.sheets.csv_out import tidied
from dunnock.store.results import recording_keys
from dunnock.survey.folder import Survey
from dunnock.survey.summary.positions import Secrecy, placed_files
from dunnock.survey.summary.songs import CONFIRMED, clock_time

log = logging.getLogger(__name__)

_TERMS = "http://rs.tdwg.org/dwc/terms/"
# Every id is derived from this one, so changing it would make GBIF take old records for new ones.
_NAMESPACE = uuid.UUID("6b1f0c52-6f0e-4d0b-9a57-3c1d2f8e7a41")
_PROTOCOL = "passive acoustic monitoring"
_CONTROLS = re.compile("[\x00-\x1f\x7f\ufffe\uffff]")


def write_darwin_core(survey: Survey, records: Iterable[pd.DataFrame], path: Path, secrecy: Secrecy) -> None:
    """Write the archive. `records` are at least one batch of the rows of records.csv."""
    events = _events(survey, secrecy)
    event_of_file = events["eventID"].set_axis(pd.Index(survey.files["file"]))
    events = events[(survey.files["status"] != "failed") & ~survey.is_outside]
    unnamed: set[str] = set()

    def occurrences() -> Iterator[pd.DataFrame]:
        for batch in records:
            songs = batch[batch["state"] == CONFIRMED]
            unnamed.update(songs["label"][songs["scientific_name"] == ""])
            yield _occurrences(songs, event_of_file, survey)

    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        event_terms, _ = _write_table(archive, "event.txt", [events])
        occurrence_terms, count = _write_table(archive, "occurrence.txt", occurrences())
        archive.writestr("meta.xml", _xml(_descriptor(event_terms, occurrence_terms)))
        archive.writestr("eml.xml", _xml(_metadata(survey, events, secrecy)))
    if not count:
        log.warning("The Darwin Core archive has no occurrences, since no song is confirmed; see `dunnock review`")
    if unnamed:
        log.warning("GBIF matches scientific names, and none is known for %s", ", ".join(sorted(unnamed)))
    if undated := (events["eventDate"] == "").sum():
        log.warning("GBIF asks for dates, and %d recording(s) in the Darwin Core archive have no clock time", undated)


def _events(survey: Survey, secrecy: Secrecy) -> pd.DataFrame:
    """Give a row for each of the survey's files. A site's name could give its position away, so it is secret too."""
    files = secrecy.applied(placed_files(survey))
    is_placed = files["latitude"].notna()
    events = {
        "eventID": [_id(f"recording {key}") for key in recording_keys(files).tolist()],
        "eventDate": list(map(_interval, files["time"], files["timezone"], files["duration_s"])),
        "samplingProtocol": _PROTOCOL,
        "sampleSizeValue": files["effort_s"].round(3),
        "sampleSizeUnit": "second",
        "samplingEffort": [f"{effort_s:.0f} seconds of sound analysed" for effort_s in files["effort_s"]],
        "locality": files["site"] if secrecy.is_exact else "",
        "decimalLatitude": files["latitude"],
        "decimalLongitude": files["longitude"],
        "geodeticDatum": is_placed.map({True: "EPSG:4326", False: ""}),
        "coordinateUncertaintyInMeters": is_placed.map({True: str(secrecy.uncertainty_m or ""), False: ""}),
        "informationWithheld": "" if secrecy.is_exact else "Site names and exact positions are withheld",
        "dataGeneralizations": _generalization(secrecy),
    }
    return pd.DataFrame(events, files.index)


def _occurrences(songs: pd.DataFrame, event_of_file: "pd.Series[str]", survey: Survey) -> pd.DataFrame:
    model = _model(survey)
    remarks = [
        f"Named by the reviewer; the recording was analysed with {model}"
        if pd.isna(score)
        else f"Proposed by {model} with a score of {score:.2f}, and confirmed by the reviewer"
        for score in songs["probability"]
    ]
    has_both_names = songs["scientific_name"] != ""
    occurrences = {
        "eventID": songs["file"].map(event_of_file),
        "occurrenceID": [_id(f"song {number}") for number in songs["id"].tolist()],
        "basisOfRecord": "MachineObservation",
        "occurrenceStatus": "present",
        "eventDate": [re.sub(r"\.\d+", "", time) for time in songs["time"]],
        # GBIF requires a name. A label of the user's own is the only one there is.
        "scientificName": songs["scientific_name"].where(has_both_names, songs["label"]),
        "vernacularName": songs["common_name"].where(has_both_names, ""),
        "taxonRank": songs["scientific_name"].str.count(" ").map({1: "species", 2: "subspecies"}),
        "kingdom": "Animalia",
        "identifiedBy": songs["reviewer"],
        "identificationVerificationStatus": "verified by a reviewer",
        "identificationRemarks": remarks,
    }
    return pd.DataFrame(occurrences, songs.index)


def _id(name: str) -> str:
    return uuid.uuid5(_NAMESPACE, name).urn


def _interval(start: str, timezone: str, duration_s: float) -> str:
    times = [re.sub(r"\.\d+", "", clock_time(start, timezone, offset_s)) for offset_s in (0, duration_s)]
    return "/".join(times) if start else ""


def _generalization(secrecy: Secrecy) -> str:
    is_blurred = secrecy.shown and secrecy.blur_km
    return f"Each position is the middle of a square of {secrecy.blur_km:g} km" if is_blurred else ""


def _model(survey: Survey) -> str:
    """Name the model without the folders above it, which are the user's own business."""
    name, sha256 = PureWindowsPath(survey.about.get("model", "")).name, survey.about.get("sha256", "")
    return f"the model {name or 'of another program'}" + (f" (SHA-256 {sha256[:12]})" if sha256 else "")


def _write_table(archive: zipfile.ZipFile, name: str, batches: Iterable[pd.DataFrame]) -> tuple[list[str], int]:
    """Write text with tabs and no quoting, which all readers split alike, and give its columns and number of rows."""
    columns: list[str] = []
    count = 0
    with io.TextIOWrapper(archive.open(name, "w", force_zip64=True), "utf-8", "replace", newline="") as file:
        for batch in batches:
            if not columns:
                columns = list(batch)  # type: ignore[arg-type]
                print(*columns, sep="\t", file=file)
            for row in tidied(batch).astype("string").fillna("").itertuples(index=False):
                print(*(_CONTROLS.sub(" ", str(value)) for value in row), sep="\t", file=file)
            count += len(batch)
    return columns, count


def _descriptor(event_terms: list[str], occurrence_terms: list[str]) -> ElementTree.Element:
    """Build meta.xml. The first column of both tables is the event's id."""
    root = ElementTree.Element("archive", xmlns="http://rs.tdwg.org/dwc/text/", metadata="eml.xml")
    layout = {"encoding": "UTF-8", "fieldsTerminatedBy": r"\t", "linesTerminatedBy": r"\n", "fieldsEnclosedBy": ""}
    tables = [("core", "Event", "id", event_terms), ("extension", "Occurrence", "coreid", occurrence_terms)]
    for role, row_type, key, terms in tables:
        table = ElementTree.SubElement(root, role, layout, ignoreHeaderLines="1", rowType=_TERMS + row_type)
        _add(table, "files/location", f"{row_type.lower()}.txt")
        ElementTree.SubElement(table, key, index="0")
        for index, term in enumerate(terms):
            ElementTree.SubElement(table, "field", index=str(index), term=_TERMS + term)
    return root


def _metadata(survey: Survey, events: pd.DataFrame, secrecy: Secrecy) -> ElementTree.Element:
    """Build eml.xml in GBIF's profile. Who publishes the data, and under which licence, is for the user to add."""
    attributes = {
        "xmlns:eml": "eml://ecoinformatics.org/eml-2.1.1",
        "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
        "xsi:schemaLocation": "eml://ecoinformatics.org/eml-2.1.1 http://rs.gbif.org/schema/eml-gbif-profile/1.2/eml.xsd",
        "packageId": _id(f"dataset {min(events['eventID'], default='')}"),
        "system": "http://gbif.org",
        "scope": "system",
        "xml:lang": "en",
    }
    root = ElementTree.Element("eml:eml", attributes)
    dataset = ElementTree.SubElement(root, "dataset")
    abstract = (
        f"Sound recordings were analysed with {_model(survey)}, using Dunnock. Each event is a recording, and each "
        "occurrence is a song or call that a reviewer confirmed. One animal may give many. Not every detection need "
        "have been checked, so an event without an occurrence is no evidence of absence."
    )
    _add(dataset, "title", f"Acoustic survey: {survey.folder.name}" if secrecy.is_exact else "Acoustic survey")
    _add(dataset, "creator/positionName", "Surveyor")
    _add(dataset, "metadataProvider/positionName", "Surveyor")
    _add(dataset, "pubDate", date.today().isoformat())
    _add(dataset, "language", "eng")
    _add(dataset, "abstract/para", abstract)
    _add(dataset, "contact/positionName", "Surveyor")
    return root


def _add(parent: ElementTree.Element, path: str, text: str) -> None:
    for tag in path.split("/"):
        parent = ElementTree.SubElement(parent, tag)
    parent.text = _CONTROLS.sub(" ", text.encode(errors="replace").decode())


def _xml(root: ElementTree.Element) -> bytes:
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "UTF-8", xml_declaration=True))
