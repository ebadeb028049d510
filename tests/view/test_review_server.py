import io
import re
import subprocess
import sys
import wave

import httpx
import numpy as np
import pytest
from made_review import serving
from made_survey import make_survey

from dunnock.store.decisions import read_decisions

ACCEPT = {"song": 0, "row": None, "shown": [], "view": {"queue": "spread"}}


@pytest.fixture
def survey(tmp_path):
    return make_survey(tmp_path, count=8, labels=list("abcdefgh"), seconds=4)


@pytest.fixture
def client(survey):
    with serving(survey) as url, httpx.Client(base_url=url, trust_env=False) as client:
        yield client


def test_it_listens_on_loopback_and_refuses_other_origins_and_hosts(survey, client):
    assert client.base_url.host == "127.0.0.1"
    assert client.get("").status_code == 200
    for headers in ({"Origin": "http://elsewhere.invalid"}, {"Origin": "null"}, {"Host": "elsewhere.invalid"}):
        assert client.post("accept", json=ACCEPT, headers=headers).status_code == 403
        assert client.get("sound/0", headers=headers).status_code == 403
    assert client.post(client.base_url.join("/accept"), json=ACCEPT).status_code == 403
    assert read_decisions(survey).empty


def test_it_serves_the_sound_around_detections_and_nothing_else(client):
    with wave.open(io.BytesIO(client.get("sound/1").content)) as sound:
        samples, rate = np.frombuffer(sound.readframes(10**6), np.int16), sound.getframerate()
    assert len(samples) == 2 * rate
    assert np.abs(np.fft.rfft(samples)).argmax() / 2 == pytest.approx(3000, abs=2)
    assert client.get("sound/8").status_code == 400
    assert client.get("detections.csv").status_code == 404


def test_bad_requests_and_lost_recordings_get_a_reason(survey, client):
    for fields in (
        {},
        [],
        ACCEPT | {"row": "0"},
        ACCEPT | {"row": 99},
        ACCEPT | {"shown": [99]},
        ACCEPT | {"row": 0.5},
        ACCEPT | {"song": 99},
        ACCEPT | {"view": {"queue": "none"}},
    ):
        assert client.post("accept", json=fields).status_code == 400
    assert read_decisions(survey).empty
    (survey.parent / "audio/take-0.wav").unlink()
    assert "take-0.wav" in client.get("picture/0").text


def test_a_decision_survives_the_server_being_killed(survey):
    command = [sys.executable, "-m", "dunnock", "review", survey, "--no-browser"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://\S+", server.stderr.readline()).group()
            httpx.post(f"{url}accept", json=ACCEPT, trust_env=False, timeout=60).raise_for_status()
        finally:
            server.kill()
    assert read_decisions(survey)["label"].tolist() == ["a"]
