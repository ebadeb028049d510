"""The review page in the system's Firefox, which Playwright cannot drive. It is driven over WebDriver BiDi."""

import itertools
import json
import re
import shutil
import subprocess
import time

import pytest
from made_review import serving, song, songs_survey

from dunnock.store.decisions import read_decisions

websockets = pytest.importorskip("websockets.sync.client")

# It plays without a sound card, and reaches nothing but the page.
PREFERENCES = {"media.cubeb.force_mock_context": True, "network.dns.disabled": True, "network.proxy.type": 0}


class Tab:
    def __init__(self, socket):
        self._socket, self._ids = socket, itertools.count()
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        number = next(self._ids)
        self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (answer := json.loads(self._socket.recv(timeout=120))).get("id") != number:
            pass
        assert answer["type"] == "success", answer
        return answer["result"]

    def press(self, key):
        strokes = [{"type": kind, "value": key} for kind in ("keyDown", "keyUp")]
        self.send(
            "input.performActions", context=self.context, actions=[{"type": "key", "id": "k", "actions": strokes}]
        )

    def wait_for(self, expression):
        deadline = time.monotonic() + 60
        fields = {"expression": f"Boolean({expression})", "target": {"context": self.context}, "awaitPromise": False}
        while not self.send("script.evaluate", **fields).get("result", {}).get("value"):
            assert time.monotonic() < deadline, f"never true: {expression}"
            time.sleep(0.1)


@pytest.fixture
def tab(tmp_path):
    if not (firefox := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not installed")
    profile = tmp_path / "profile"
    profile.mkdir()
    lines = (f'user_pref("{name}", {json.dumps(value)});' for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("\n".join(lines))
    command = [firefox, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0", "about:blank"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(found[0] for line in process.stderr if (found := re.search(r"ws://127\.0\.0\.1:\d+", line)))
            with websockets.connect(f"{address}/session", open_timeout=120) as socket:
                yield Tab(socket)
        finally:
            process.terminate()


def test_a_card_plays_and_a_decision_is_saved(tmp_path, tab):
    survey = songs_survey(tmp_path, [song()])
    with serving(survey) as url:
        tab.send("browsingContext.navigate", context=tab.context, url=url, wait="complete")
        tab.wait_for("document.querySelector('.card.chosen img').naturalWidth")
        tab.press(" ")
        tab.wait_for("player.currentTime > 0")
        tab.press("a")
        tab.wait_for("document.querySelector('.card.accepted')")
    assert read_decisions(survey)["label"].tolist() == ["robin"] * 3
