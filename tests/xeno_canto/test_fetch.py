import logging
import traceback

import pytest
from audio_files import chirp, wav_bytes
from xeno_canto_mock import KEY, serve

from dunnock.errors import DunnockError
from dunnock.store.examples import gather_examples
from dunnock.xeno_canto import api as xeno_canto_api
from dunnock.xeno_canto.fetch import fetch_recordings

AUDIO = wav_bytes(chirp(8000) * 32767)
SEARCH = "/api/3/recordings"


@pytest.fixture
def site(monkeypatch):
    with serve(monkeypatch) as site:
        yield site


@pytest.fixture
def fetch(cli, site, tmp_path):
    return lambda *options: cli("fetch", "pica  PICA", *options, "-o", tmp_path / "birds")


def fetched(tmp_path, column="xc_id"):
    return gather_examples(tmp_path / "birds")[column].tolist()


def test_recordings_are_spread_over_recordists_across_pages(site, fetch, tmp_path):
    site.page_size = 2
    for recordist, quality in ["XB", "XA", "XA", "YB", "ZA"]:
        site.add("Pica pica", AUDIO, rec=recordist, q=quality)
    assert fetch("--per-species", 4).status == 0
    assert fetched(tmp_path) == ["2", "5", "4", "3"]
    first = gather_examples(tmp_path / "birds").iloc[0]
    assert first[["label", "group", "recordist", "licence"]].tolist() == [
        "Pica pica",
        "Pica pica / X",
        "X",
        "CC BY-NC-SA 4.0",
    ]
    assert (tmp_path / "birds/Pica pica/XC2.wav").read_bytes() == AUDIO
    assert site.requests[0][1]["query"] == 'gen:"Pica" sp:"pica" len:"<120" q:">C"'


def test_filters(site, fetch, tmp_path):
    free = {"cnt": "Niger", "lic": "https://creativecommons.org/publicdomain/zero/1.0/"}
    for change in [
        {},
        {"cnt": "United Kingdom"},
        {"cnt": "Nigeria"},
        {"q": "B"},
        {"lic": "/licenses/by/4.0/"},
        {"file": ""},
    ]:
        site.add("Pica pica", AUDIO, **free | change)
    site.add("Pica picaria", AUDIO, **free)
    assert fetch("--country", "niger", "--country", "United Kingdom", "--quality", "a", "--licence", "cc0").status == 0
    assert fetched(tmp_path) == ["1", "2"]


def test_a_second_run_resumes_and_keeps_the_users_changes(site, fetch, tmp_path):
    for _ in range(3):
        site.add("Pica pica", AUDIO)
    site.faults["/2/download"] = [(429, {"Retry-After": "3600"}, b"")]
    stopped = fetch()
    assert (stopped.status, "wait 3600 s" in stopped.err, fetched(tmp_path)) == (1, True, ["1"])
    manifest = tmp_path / "birds/labels.csv"
    manifest.write_text(manifest.read_text().replace(",Pica pica,", ",noise,"))
    assert fetch().status == 0
    assert fetched(tmp_path, "label") == ["noise", "Pica pica", "Pica pica"]
    assert [path for path, _ in site.requests].count("/1/download") == 1


def test_retries_wait_as_long_as_asked(site, fetch, tmp_path, monkeypatch):
    waits = []
    monkeypatch.setattr(xeno_canto_api.time, "sleep", waits.append)
    site.add("Pica pica", AUDIO)
    site.faults[SEARCH] = [(429, {"Retry-After": "7"}, b""), (503, {}, b"")]
    site.faults["/1/download"] = [(200, {"Content-Length": len(AUDIO)}, AUDIO[:5000])]
    assert fetch().status == 0
    assert 7 in waits
    assert (tmp_path / "birds/Pica pica/XC1.wav").read_bytes() == AUDIO


def test_a_bad_download_is_replaced_by_the_next(site, fetch, tmp_path):
    site.add("Pica pica", b"<html>Sorry</html>")
    site.add("Pica pica", AUDIO)
    outcome = fetch("--per-species", 1)
    assert (outcome.status, "XC1: not audio" in outcome.err) == (1, True)
    assert [path.name for path in (tmp_path / "birds/Pica pica").iterdir()] == ["XC2.wav"]


def test_the_servers_words_stay_text(site, fetch, tmp_path, monkeypatch):
    with serve(monkeypatch) as other:
        monkeypatch.setenv("DUNNOCK_XENO_CANTO_URL", site.url)
        site.add("Pica pica", AUDIO, rec="=1+1", **{"file-name": "../../x.sh"})
        site.add("Pica pica", AUDIO, id="../2")
        site.add("Pica pica", AUDIO, file=f"{other.url}/1/download")
        site.add("Pica pica", AUDIO)
        site.faults["/4/download"] = [(302, {"Location": f"{other.url}/1/download"}, b"")]
        assert fetch().status == 1
    assert other.requests == []
    assert {path.name for path in tmp_path.rglob("*.*")} == {"XC1.mp3", "labels.csv"}
    assert ",'=1+1," in (tmp_path / "birds/labels.csv").read_text()


@pytest.mark.parametrize("status", [200, 302, 400, 401, 500])
def test_the_key_is_never_shown_or_saved(site, tmp_path, caplog, status):
    caplog.set_level(logging.DEBUG)
    site.add("Pica pica", AUDIO)
    fetch_recordings(["Pica pica"], tmp_path)
    site.faults[SEARCH] = [(status, {"Location": f"/?key={KEY}"}, f"Your key {KEY}".encode())] * 5
    with pytest.raises(DunnockError) as failure:
        fetch_recordings(["Pica pica"], tmp_path)
    assert "key=***" in caplog.text
    assert KEY not in caplog.text + "".join(traceback.format_exception(failure.value))
    assert KEY not in (tmp_path / "labels.csv").read_text()
    assert all(parameters == {} for path, parameters in site.requests if path != SEARCH)


@pytest.mark.parametrize(
    "options", [["../x y"], ["magpie"], ["--country", 'x" q:"E'], ["--quality", "F"], ["--licence", "GPL"]]
)
def test_wrong_usage_sends_nothing(site, fetch, options):
    assert (fetch(*options).status, site.requests) == (2, [])


def test_no_key_an_unknown_species_and_a_foreign_manifest(site, fetch, tmp_path, monkeypatch):
    assert "nothing to download" in fetch().err
    monkeypatch.delenv("XENO_CANTO_API_KEY")
    assert "set XENO_CANTO_API_KEY" in fetch().err
    (tmp_path / "birds").mkdir()
    (tmp_path / "birds/labels.csv").write_text("file,label\na.wav,mine\n")
    assert "not made by fetch" in fetch().err
