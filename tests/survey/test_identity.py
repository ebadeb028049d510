"""A recording is its sound: results and decisions as files are moved, copied, converted and replaced."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from survey.reviewing import decide, tables_of

from dunnock.audio import identity
from dunnock.audio.writing import encode, write_wav
from dunnock.store.decisions import read_decisions
from dunnock.store.examples import reviewed_examples
from dunnock.survey.folder import Survey
from dunnock.survey.identity import recognition
from dunnock.survey.run import analyze
from dunnock.survey.summary import summarize
from dunnock.synth.voice import RATE

NAME = "20250503_035955.WAV"


@pytest.fixture(params=["decoded", "sampled"])
def either_size(request, monkeypatch):
    """A survey so small that every file in doubt is decoded, and one so large that fingerprints must do."""
    if request.param == "sampled":
        monkeypatch.setattr(recognition, "_ALWAYS_DECODED_BYTES", 0)


@pytest.fixture
def reviewed(model, audio, tmp_path, jobs_done):
    """Every detection in the north is accepted, and every one in the south rejected."""
    survey = analyze(model, audio, tmp_path / "out")
    found = survey.detections()
    is_north = found["file"].str.contains("/north/")
    decide(survey.folder, found[is_north])
    decide(survey.folder, found[~is_north], "noise")
    jobs_done.clear()
    return survey.folder


def states(folder):
    """The best state of any class and day, by site."""
    history = summarize(folder).history()
    order = ["confirmed", "unverified", "not detected", "not recorded"]
    return {site: min(rows["state"], key=order.index) for site, rows in history.groupby("site")}


def test_the_review_follows_the_recordings(reviewed, model, audio, tmp_path, jobs_done, either_size):
    before = summarize(reviewed).history()
    assert states(reviewed) == {"north": "confirmed", "south": "not detected"}
    moved = audio.rename(tmp_path / "elsewhere")
    analyze(model, moved, reviewed)
    assert not jobs_done
    pd.testing.assert_frame_equal(summarize(reviewed).history(), before)
    assert set(reviewed_examples(reviewed)["file"]) == {str(moved / site / NAME) for site in ("north", "south")}


def test_the_review_goes_with_a_copy_of_the_results(reviewed, audio, tmp_path):
    copy = shutil.copytree(reviewed, tmp_path / "sent/to/a/colleague")
    pd.testing.assert_frame_equal(summarize(copy).history(), summarize(reviewed).history())
    pd.testing.assert_frame_equal(reviewed_examples(copy), reviewed_examples(reviewed))


def test_decisions_on_a_replaced_file_are_set_aside_until_it_is_back(reviewed, model, audio, song, caplog, either_size):
    path, count = audio / "north" / NAME, len(read_decisions(reviewed))
    original, status = path.read_bytes(), path.stat()
    write_wav(path, np.roll(song, 99), RATE)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert not Survey(reviewed).holds(str(path))
    assert set(reviewed_examples(reviewed)["label"]) == {"noise"}, "even before the survey has noticed"
    caplog.clear()
    analyze(model, audio, reviewed)
    assert "Set aside, and kept" in caplog.text
    assert states(reviewed) == {"north": "unverified", "south": "not detected"}
    path.write_bytes(original)
    analyze(model, audio, reviewed)
    assert states(reviewed)["north"] == "confirmed" and len(read_decisions(reviewed)) == count


def test_an_edit_that_the_fingerprint_misses_is_seen(model, audio, tmp_path, jobs_done, either_size):
    first = analyze(model, audio, tmp_path / "out").files["sound"]
    path = audio / "north" / NAME
    content = bytearray(path.read_bytes())
    content[len(content) // 4] ^= 1
    path.write_bytes(content)
    os.utime(path, (1e9, 1e9))
    second = analyze(model, audio, tmp_path / "out").files["sound"]
    assert (first == second).tolist() == [False, True]


@pytest.mark.parametrize("change", ["renamed", "converted", "converted beside", "duplicated", "backed up", "excerpted"])
def test_a_recording_counts_once(change, reviewed, model, audio, tmp_path):
    before, path = summarize(reviewed).sites(), audio / "north" / NAME
    inputs = [audio]
    if change == "renamed":
        path.rename(path.with_name("20250504_050000.WAV"))
    elif change.startswith("converted"):
        soundfile.write(path.with_suffix(".flac"), *soundfile.read(path, dtype="int16"))
        if change == "converted":
            path.unlink()
    elif change == "duplicated":
        shutil.copy(path, path.with_name(f"{path.stem} (1).WAV"))
    elif change == "backed up":
        inputs.append(shutil.copytree(audio / "north", tmp_path / "a second disk/north"))
    else:
        (audio / "best").mkdir()
        shutil.copy(path, audio / "best/wren.wav")
    survey = analyze(model, inputs, reviewed)
    pd.testing.assert_frame_equal(summarize(reviewed).sites(), before)
    assert len(survey.files) == 2
    assert (reviewed / "copies.csv").exists() == (change not in ("renamed", "converted"))


def test_a_backup_with_dead_and_broken_files_changes_nothing(model, audio, tmp_path, jobs_done):
    for site in ("east", "west"):
        write_wav(audio / site / NAME, np.zeros(RATE), RATE)
        (audio / site / "broken.wav").write_text("not sound")
    analyze(model, audio, tmp_path / "out")
    before = tables_of(tmp_path / "out")
    analyze(model, [audio, shutil.copytree(audio, tmp_path / "backup")], tmp_path / "out")
    assert tables_of(tmp_path / "out") == before
    assert len(pd.read_csv(tmp_path / "out/copies.csv")) == 6
    assert states(tmp_path / "out") == dict.fromkeys(["east", "west"], "not recorded") | dict.fromkeys(
        ["north", "south"], "unverified"
    )


@pytest.mark.parametrize(
    ("names", "table"),
    [
        (["a/20250503_040000.wav", "a/20250503_050000.wav"], ""),
        (["a/one.wav", "a/two.wav"], ""),
        (["a/20250503_040000.wav", "b/20250503_040000.wav"], "a,Pond\nb,Wood"),
    ],
    ids=["times", "names", "sites"],
)
def test_one_sound_counts_apart_where_the_files_say_so(names, table, model, song, tmp_path, jobs_done, caplog):
    for name in names:
        write_wav(tmp_path / "audio" / name, song[: 2 * RATE], RATE)
    (tmp_path / "sites.csv").write_text(f"folder,site\n{table}\n")
    survey = analyze(model, tmp_path / "audio", tmp_path / "out", deployments=tmp_path / "sites.csv" if table else None)
    assert survey.files["effort_s"].tolist() == [2, 2] and "counted apart" in caplog.text
    decide(survey.folder, survey.detections().tail(1))
    assert read_decisions(survey.folder)["file"].tolist() == [str(tmp_path / "audio" / names[1])]


def test_birds_change_sites_with_their_folders(reviewed, model, audio, jobs_done, either_size):
    for path in audio.glob("*/*"):
        os.utime(path, (1e9, 1e9))
    analyze(model, audio, reviewed)
    for old, new in (("north", "spare"), ("south", "north"), ("spare", "south")):
        (audio / old).rename(audio / new)
    analyze(model, audio / "north", reviewed)
    assert not jobs_done
    assert states(reviewed) == {"south": "confirmed", "north": "not detected"}


def test_a_lossy_file_that_another_machine_decodes_otherwise_keeps_its_review(
    model, song, tmp_path, jobs_done, monkeypatch
):
    (tmp_path / "audio").mkdir()
    soundfile.write(tmp_path / "audio/a.ogg", song[: 3 * RATE], RATE)
    survey = analyze(model, tmp_path / "audio", tmp_path / "out", descriptions=False)
    decide(survey.folder, survey.detections().head(1))
    monkeypatch.setattr(identity, "_ROW_WORDS", 500)
    os.utime(tmp_path / "audio/a.ogg", (1e9, 1e9))
    analyze(model, tmp_path / "audio", survey.folder)
    assert len(jobs_done) == 1
    following = analyze(model, survey.folder, tmp_path / "next")
    assert following.files["sound"][0] != survey.files["sound"][0]
    assert len(reviewed_examples(survey.folder)) == len(reviewed_examples(following.folder)) == 1


def test_an_unchanged_survey_opens_one_file_in_each_folder(model, song, tmp_path, jobs_done, monkeypatch):
    for number in range(20):
        write_wav(tmp_path / f"audio/{number % 2}/{number}.wav", song[number : number + RATE // 4], RATE)
    analyze(model, tmp_path / "audio", tmp_path / "out")
    opened, real = [], recognition.read_fingerprint
    monkeypatch.setattr(recognition, "read_fingerprint", lambda path: opened.append(path) or real(path))
    monkeypatch.setattr(recognition, "read_sound", None)
    analyze(model, tmp_path / "audio", tmp_path / "out")
    assert len(opened) == 2


def test_only_sound_that_was_heard_is_effort(model, song, tmp_path, jobs_done):
    minute = np.tile(song, 6)
    content = encode(minute, RATE, "flac")
    (tmp_path / "audio/lost").mkdir(parents=True)
    (tmp_path / "audio/lost/20250503_040000.flac").write_bytes(
        content[: len(content) // 10] + content[-len(content) // 10 :]
    )
    write_wav(tmp_path / "audio/dead/20250503_040000.wav", np.zeros(3 * RATE), RATE)
    write_wav(tmp_path / "audio/dying/20250503_035930.wav", np.r_[minute[: 40 * RATE], np.full(50 * RATE, 0.01)], RATE)
    write_wav(tmp_path / "audio/edited/20250503_040000.wav", np.r_[song, np.zeros(2 * RATE), song], RATE)
    survey = analyze(model, tmp_path / "audio", tmp_path / "out")
    assert survey.files["duration_s"].tolist() == [3, 90, 22, 60]
    assert survey.files["effort_s"].tolist() == [0, 40, 22, pytest.approx(12, abs=1)]
    hourly = summarize(survey.folder).hourly().query("site == 'dying'")
    assert hourly.groupby("hour")["effort_s"].first().to_dict() == {3: 30, 4: 10}
    assert states(survey.folder)["dead"] == "not recorded"


def test_old_tables_go_when_the_mirrored_paths_change(model, audio, tmp_path, jobs_done):
    out = tmp_path / "out"
    analyze(model, audio / "north", out, formats=["raven", "audacity"])
    (edited,) = out.glob("audacity/*")
    edited.write_text("mine")
    analyze(model, audio, out)
    assert sorted(path.parent.name for path in out.glob("raven/**/*.txt")) == ["north", "south"]
    assert edited.read_text() == "mine"


def test_saved_clips_are_not_taken_for_a_site(model, audio, song, tmp_path, jobs_done):
    write_wav(audio / "clips/wren/1.wav", song[:RATE], RATE)
    (audio / "clips/labels.csv").write_text("file,label,source,source_start_s\n")
    assert len(analyze(model, audio, tmp_path / "out").files) == 2
    assert len(analyze(model, audio / "clips", tmp_path / "other").files) == 1


class Fieldwork:
    """Files that are changed at random, and a plain account of which sound each holds."""

    def __init__(self, root, song, rng):
        self.root, self.rng = root, rng
        self.sounds = [song[number * 999 :][: 2 * RATE] for number in range(9)]
        self.files, self.analysed, self.verdicts = {}, {}, {}
        self.hour = 0
        for site in ("north", "north", "south", "south"):
            self.put(root / "audio/disk" / site / self.new_name(), len(self.files))

    def new_name(self):
        self.hour += 1
        return f"202505{1 + self.hour // 24:02}_{self.hour % 24:02}0000.wav"

    def put(self, path, sound):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(self.sounds[sound], RATE, path.suffix[1:]))
        os.utime(path, (1e9, 1e9))
        self.files[path] = sound

    def pick(self, items):
        return sorted(items)[self.rng.integers(len(items))]

    def shift(self, path, target):
        target.parent.mkdir(parents=True, exist_ok=True)
        self.files[path.rename(target)] = self.files.pop(path)

    def elsewhere(self, path):
        return self.root / "audio" / self.pick(["disk", "spare"]) / self.pick(["north", "south"]) / path.name

    def move(self, path):
        self.shift(path, self.elsewhere(path))

    def rename(self, path):
        name = Path(self.new_name())
        for each in [each for each, sound in self.files.items() if sound == self.files[path]]:
            self.shift(each, each.with_stem(name.stem))

    def copy(self, path):
        self.put(self.elsewhere(path), self.files[path])

    def convert(self, path):
        sound = self.files.pop(path)
        path.unlink()
        self.put(path.with_suffix(".flac" if path.suffix == ".wav" else ".wav"), sound)

    def replace(self, path):
        self.put(path, self.pick(set(range(len(self.sounds))) - set(self.files.values()) or {self.files[path]}))

    def delete(self, path):
        if len(self.files) > 1:
            path.unlink()
            del self.files[path]

    def swap(self, path):
        disk, other = path.parent.parent, {"north": "south", "south": "north"}
        for old, new in (("north", "between"), ("south", "north"), ("between", "south")):
            if (disk / old).exists():
                (disk / old).rename(disk / new)
        self.files = {
            disk / other[each.parent.name] / each.name if each.parent.parent == disk else each: sound
            for each, sound in self.files.items()
        }

    def deleted(self):
        """Those that were analysed and are nowhere now. A survey keeps their results."""
        present = set(self.files.values())
        return {path: sound for path, sound in self.analysed.items() if path not in self.files and sound not in present}


@pytest.mark.parametrize(
    ("seed", "either_size"), [(0, "decoded"), (1, "sampled"), (15, "sampled")], indirect=["either_size"]
)
def test_any_history_ends_with_the_tables_of_a_fresh_run(
    seed, model, song, tmp_path, jobs_done, either_size, monkeypatch
):
    # These few files are often alone in their folder, where a copy would pass for a test tone.
    monkeypatch.setattr("dunnock.survey.identity.copies._are_at_two_sites", lambda *entries: False)
    rng = np.random.default_rng(seed)
    work, out = Fieldwork(tmp_path, song, rng), tmp_path / "out"
    changes = [work.move, work.rename, work.copy, work.convert, work.replace, work.delete, work.swap]
    for _ in range(6):
        found = analyze(model, tmp_path / "audio", out, songs=True).detections()
        work.analysed = work.files | work.deleted()
        row, label = found.iloc[[rng.integers(len(found))]], rng.choice(["noise", "wren"])
        decide(out, row, label)
        work.verdicts[work.analysed[Path(row["file"].item())], row["start_s"].item()] = label
        for _ in range(rng.integers(1, 4)):
            changes[rng.integers(len(changes))](work.pick(work.files))
    analyze(model, tmp_path / "audio", out)
    summarize(out).save()

    for path, sound in work.deleted().items():
        work.put(path, sound)
    (tmp_path / "fresh").mkdir()
    shutil.copy(out / "decisions.sqlite", tmp_path / "fresh")
    analyze(model, tmp_path / "audio", tmp_path / "fresh", songs=True)
    assert tables_of(out) == tables_of(tmp_path / "fresh")
    standing = {(work.files[Path(row.file)], row.start_s): row.label for row in read_decisions(out).itertuples()}
    assert standing == {key: label for key, label in work.verdicts.items() if key[0] in work.files.values()}
    assert sorted(work.files[Path(file)] for file in Survey(out).files["file"]) == sorted(set(work.files.values()))
