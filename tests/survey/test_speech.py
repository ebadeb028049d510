"""No excerpt with speech is handed on."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from made_survey import write_survey
from scipy.signal import lfilter

from dunnock.detect.speech import has_speech
from dunnock.survey.clips import clips
from dunnock.view.card import embedded_cards
from dunnock.view.reports.survey import report

RATE = 32_000
FORMANTS_HZ = [(730, 1090, 2440), (270, 2290, 3010), (570, 840, 2410), (530, 1840, 2480), (300, 870, 2240)]


def vowels(seconds=2.0):
    """Pulses at a man's falling pitch, through the resonances of one vowel after another."""
    count, syllables = round(0.25 * RATE), []
    for number in range(round(seconds / 0.25)):
        pitch_hz = np.linspace(140, 110, count) - 3 * number + 15 * (number % 2)
        sound = lfilter([1], [1, -0.95], np.diff(np.floor(np.cumsum(pitch_hz) / RATE), prepend=0))
        for formant_hz in FORMANTS_HZ[number % 5]:
            radius = np.exp(-np.pi * 90 / RATE)
            sound = lfilter([1], [1, -2 * radius * np.cos(2 * np.pi * formant_hz / RATE), radius**2], sound)
        sound = np.diff(sound, prepend=0)
        syllables.append(sound / sound.std() * np.hanning(count) ** 0.5)
    return 0.05 * np.concatenate(syllables)


def birds(seconds=30):
    time_s = np.arange(seconds * RATE) / RATE
    whistles = 0.2 * np.sin(2 * np.pi * 3000 * time_s) * (time_s % 5 < 0.2)
    return whistles + np.random.default_rng(0).normal(0, 0.002, len(time_s))


def talk_over(sound, at_s):
    sound[round(at_s * RATE) :][: 2 * RATE] += vowels()
    return sound


@pytest.fixture
def survey(tmp_path):
    """Somebody talks over the best of three songs, in the second channel only."""
    soundfile.write(tmp_path / "a.wav", np.column_stack([birds(), talk_over(birds(), 4)]), RATE)
    found = [("a.wav", 5, "wren", 0.99), ("a.wav", 15, "wren", 0.9), ("a.wav", 25, "wren", 0.8)]
    write_survey(tmp_path, [("a.wav", 30, "ok", "", "x", "")], found)
    return tmp_path


@pytest.mark.parametrize("context_s", [0, 1])
def test_the_next_best_song_takes_the_place_of_one_with_speech(context_s, survey):
    assert clips(survey, survey / "clips", count=1, context_s=context_s)["probability"].tolist() == [0.9]
    assert len(list(survey.glob("clips/*/*.wav"))) == 1


def test_a_report_plays_no_song_with_speech_and_still_counts_it(survey):
    page = report(survey).read_text(encoding="utf-8")
    assert page.count("data:audio") == 2 and "at\xa05.00" not in page and "3 songs" in page


def test_a_record_whose_songs_all_have_speech_says_so(tmp_path, cli):
    soundfile.write(tmp_path / "a.wav", talk_over(birds(), 4), RATE)
    write_survey(tmp_path, [("a.wav", 30, "ok", "", "x", "")], [("a.wav", 5, "wren")])
    page = report(tmp_path).read_text(encoding="utf-8")
    assert "data:audio" not in page and "No excerpt from x" in page
    assert "wren at x has no clip" in cli("clips", tmp_path, "-o", tmp_path / "clips").err
    assert not list(tmp_path.glob("clips/*"))


@pytest.mark.parametrize("person", ["Human vocal", "human_vocal", "Homo sapiens_Human", "Human vocal_Mensch Stimme"])
def test_a_sound_labelled_as_a_person_is_withheld_with_the_bird_beside_it(person, tmp_path):
    """The voice is too faint for the detector."""
    soundfile.write(tmp_path / "a.wav", birds(), RATE)
    found = [("a.wav", 5, "wren", 0.99), ("a.wav", 5.6, person), ("a.wav", 15, "wren", 0.9)]
    write_survey(tmp_path, [("a.wav", 30, "ok", "", "x", "")], found, ["wren", person])
    assert clips(tmp_path, tmp_path / "clips")[["label", "source_start_s"]].to_numpy().tolist() == [["wren", 14]]
    assert report(tmp_path).read_text(encoding="utf-8").count("data:audio") == 1


def test_other_pages_embed_no_speech_either(survey):
    events = pd.DataFrame({"file": str(survey / "a.wav"), "start_s": [5, 15], "end_s": [5.2, 15.2]})
    assert [bool(card.sound) for card in embedded_cards(events)] == [False, True]


@pytest.mark.parametrize("rate", [8000, 48_000])
def test_speech_is_found_at_any_level_and_rate_and_not_in_silence(rate):
    assert has_speech(soxr.resample(talk_over(birds(4), 1), RATE, rate)[None] / 300, rate)
    assert not any(has_speech(np.zeros((1, count)), rate) for count in (0, 1, rate))


def test_a_bang_beside_the_played_part_does_not_hide_a_faint_voice():
    sound = talk_over(birds(4), 1) / 3000
    sound[:200] = 1
    assert has_speech(sound[None], RATE, slice(RATE // 2, None)) and not has_speech(sound[None], RATE)


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not installed")
def test_a_spoken_sentence_is_found_under_a_much_louder_bird(tmp_path):
    subprocess.run(["espeak-ng", "-w", tmp_path / "said.wav", "Did you lock the gate behind you"], check=True)
    voice = soxr.resample(*soundfile.read(tmp_path / "said.wav"), RATE)
    bird = np.sin(2 * np.pi * 4000 * np.arange(len(voice)) / RATE)
    assert has_speech((bird + 0.03 * voice)[None], RATE) and not has_speech(bird[None], RATE)
