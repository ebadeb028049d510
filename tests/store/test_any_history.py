"""Whatever happens to a survey, no verdict is lost or lands on other sound. A plain model of the truth says so."""

import shutil
import sqlite3
import tempfile
from itertools import count
from pathlib import Path
from unittest.mock import patch

import made_birds
import numpy as np
import pytest
import soundfile
from audio_files import put_encoded
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test
from survey.conftest import jobs_done  # noqa: F401

import dunnock
from dunnock.review.folder import open_folder
from dunnock.review.review import Review
from dunnock.survey.reviewed import reviewed_batches

ANY = st.integers(0, 99)
LABELS = st.sampled_from(["high", "wren", "noise"])
REVIEWERS = st.sampled_from(["first", "second"])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    dunnock.train(made_birds.write_birds(folder / "birds"), recipe="svm-mfcc").save(folder / "birds.dunnock")
    return folder / "birds.dunnock"


class Fieldwork(RuleBasedStateMachine):
    """Each sound is one song. `verdicts[sound]` has each reviewer's label for it, and `files` each path's sound."""

    def __init__(self, model, home):
        super().__init__()
        self.model, self.root = model, Path(tempfile.mkdtemp(dir=home))
        self.out, self.numbers = self.root / "out", count()
        self.files, self.verdicts, self.last = {}, {}, None
        for site in ("north", "south", "north"):
            self.record(self.root / "audio" / site / self.new_name())
        self.analyze()

    def new_name(self):
        return f"20250501_{next(self.numbers):04}00.wav"

    def record(self, path):
        self.files[path] = sound = next(self.numbers)
        made_birds.put(path, made_birds.song("high", seed=sound))

    def analyze(self, **options):
        self.survey = dunnock.analyze(self.model, self.root / "audio", self.out, threshold=0, **options)
        self.last = None

    def pick(self, number):
        return sorted(self.files)[number % len(self.files)]

    def give(self, review, sound, label):
        """Decide the sound's song, and note what that means: a verdict on a dispute settles it."""
        songs = [review.songs[number] for number in range(len(review.songs.table))]
        own = [song for song in songs if self.files[Path(song.file)] == sound]
        actions = [review.relabel(None, label, song=song.number) for song in own]
        before = self.verdicts.get(sound, {})
        return actions, ({} if len(set(before.values())) > 1 else before) | {review.reviewer: label}

    @rule(number=ANY, reviewer=REVIEWERS, label=LABELS)
    def restart_and_decide(self, number, reviewer, label):
        sound, review = self.files[self.pick(number)], Review(open_folder(self.out), reviewer)
        actions, after = self.give(review, sound, label)
        self.last = review, actions, sound, self.verdicts.get(sound, {})
        self.verdicts[sound] = after

    @precondition(lambda self: self.last)
    @rule()
    def undo(self):
        review, actions, _, self.verdicts[self.last[2]] = self.last
        for action in actions[::-1]:
            review.undo(action)
        self.last = None

    @rule(number=ANY, label=LABELS)
    def decide_in_a_copy_and_merge(self, number, label):
        sound, copy = self.files[self.pick(number)], shutil.copytree(self.out, self.root / f"copy{next(self.numbers)}")
        self.verdicts[sound] = self.give(Review(open_folder(copy), "second"), sound, label)[1]
        dunnock.analyze(self.model, copy, self.out)
        self.analyze()

    @rule(number=ANY, site=st.sampled_from(["north", "south", "east"]))
    def move(self, number, site):
        path = self.pick(number)
        (target := self.root / "audio" / site / path.name).parent.mkdir(exist_ok=True)
        self.files[path.rename(target)] = self.files.pop(path)
        self.analyze()

    @rule(number=ANY)
    def copy_for_a_while(self, number):
        path = self.pick(number)
        copy = shutil.copy(path, path.with_stem(f"{path.stem} (1)"))
        self.analyze()
        self.check()
        Path(copy).unlink()
        self.analyze()

    @rule(number=ANY)
    def replace(self, number):
        if (path := self.pick(number)).suffix == ".wav":
            self.record(path)
            self.analyze()

    @rule(number=ANY, suffix=st.sampled_from([".flac", ".mp3"]))
    def re_encode(self, number, suffix):
        if (path := self.pick(number)).suffix == ".wav":
            samples, rate = soundfile.read(path, dtype="int16")
            if suffix == ".mp3":
                put_encoded(path.with_suffix(suffix), (samples / 32768).astype("f4"), rate, "libmp3lame")
            else:
                soundfile.write(path.with_suffix(suffix), samples, rate)
            path.unlink()
            self.files[path.with_suffix(suffix)] = self.files.pop(path)
            self.analyze()

    @precondition(lambda self: len(self.files) > 2)
    @rule(number=ANY)
    def forget(self, number):
        (path := self.pick(number)).unlink()
        del self.files[path]
        self.analyze(forget=path)

    @precondition(lambda self: any(len(set(self.verdicts.get(each, {}).values())) == 1 for each in self.files.values()))
    @rule()
    def learn(self):
        dunnock.learn(self.out, apply=True)
        self.analyze()

    @precondition(lambda self: self.survey.earlier_model)
    @rule()
    def go_back(self):
        dunnock.learn(self.out, revert=True)
        self.analyze()

    @rule(commits=st.integers(0, 8), is_switching=st.booleans())
    def kill_a_run(self, commits, is_switching):
        """The folder goes back to how it was on disk just before one of the run's commits."""
        self.record(self.root / "audio" / "south" / self.new_name())
        connect, moments = sqlite3.connect, []

        def note(statement):
            if statement == "COMMIT" and len(moments) <= commits:
                moments.append(shutil.copytree(self.out, self.root / f"killed{next(self.numbers)}"))

        def watched(*arguments, **options):
            connection = connect(*arguments, **options)
            connection.set_trace_callback(note)
            return connection

        with patch.object(sqlite3, "connect", watched):
            dunnock.learn(self.out, revert=True) if is_switching and self.survey.earlier_model else self.analyze()
        shutil.rmtree(self.out)
        moments[-1].rename(self.out)
        self.analyze()

    @invariant()
    def check(self):
        survey = dunnock.Survey(self.out)
        assert sorted(map(Path, survey.files["file"])) == sorted(self.files)
        (reviewed, *_) = reviewed_batches(survey)
        for path, sound in self.files.items():
            own, labels = reviewed[reviewed["file"] == str(path)], set(self.verdicts.get(sound, {}).values())
            np.testing.assert_allclose(np.sort(own["start_s"]), made_birds.STARTS_S, atol=0.05)
            said = set(own["label"].mask(own["verdict"].isin(["", "disputed"]), own["verdict"]))
            assert said == (labels if len(labels) == 1 else {"disputed" if labels else ""})


@pytest.mark.parametrize("number", range(2))
def test_no_verdict_is_lost_or_lands_on_other_sound(model, tmp_path, jobs_done, number):  # noqa: F811
    options = {
        "deadline": None,
        "database": None,
        "phases": [Phase.generate],
        "suppress_health_check": list(HealthCheck),
    }
    run_state_machine_as_test(
        seed(number)(lambda: Fieldwork(model, tmp_path)),
        settings=settings(max_examples=4, stateful_step_count=20, **options),
    )
