import pickle
from concurrent.futures import Future

import numpy as np
import pytest

import dunnock
from dunnock.audio.writing import write_wav
from dunnock.survey.workers import pools
from dunnock.synth.aviary import soundscape, write_training_set
from dunnock.synth.voice import RATE


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    write_training_set(folder / "birds", recordings=3)
    dunnock.train(folder / "birds", recipe="svm-mfcc").save(folder / "birds.dunnock")
    return folder / "birds.dunnock"


@pytest.fixture(scope="session")
def model(model_file):
    return dunnock.load_model(model_file)


@pytest.fixture(scope="session")
def song():
    return soundscape(duration_s=10)[0]


@pytest.fixture
def audio(tmp_path, song):
    """Two sites whose recorders gave different sounds the same name."""
    write_wav(tmp_path / "audio/north/20250503_035955.WAV", song, RATE)
    write_wav(tmp_path / "audio/south/20250503_035955.WAV", np.roll(song, RATE // 4), RATE)
    return tmp_path / "audio"


@pytest.fixture
def jobs_done(monkeypatch):
    """Does the jobs in this process, which spares starting workers, and lists them."""
    done = []

    class InlinePool:
        def __init__(self, *_, **__):
            pass

        def load(self, make_analyser, most_workers):
            self.analyse = pickle.loads(make_analyser)(lambda: None)

        def cores(self):
            return 1

        def submit(self, jobs):
            done.extend(jobs)
            task = Future()
            task.set_result([self.analyse(job) for job in jobs])
            return task

        def close(self):
            pass

    monkeypatch.setattr(pools, "LocalPool", InlinePool)
    return done
