import pandas as pd
import pytest
from made_review import clusters_folder, opened
from made_song import whistled

from dunnock.audio.writing import write_wav
from dunnock.review.queues import Queues, View
from dunnock.store.examples import gather_examples
from dunnock.synth.voice import RATE


@pytest.fixture
def clusters(tmp_path):
    return clusters_folder(tmp_path)


def trained(folder):
    return gather_examples(folder)["label"].tolist()


def test_a_cluster_is_named_at_once_but_for_its_exceptions(clusters):
    review = opened(clusters)
    review.reject(0)
    review.accept(2)
    review.relabel(4, "click")
    review.name_cluster("type-01", "first")
    opened(clusters).name_cluster("type-01", "a")
    assert trained(clusters)[::2] == ["noise", "a", "click", "a"]
    review = opened(clusters)
    dropped = review.name_cluster("type-02", "noise")
    assert trained(clusters)[1::2] == ["noise"] * 4
    review.undo(dropped)
    assert trained(clusters)[1::2] == ["type-02"] * 4


@pytest.mark.parametrize("restart", [False, True])
def test_what_is_drawn_in_a_cluster_or_moved_to_it_follows_its_name(clusters, restart):
    review = opened(clusters)
    review.draw(0, [0.7, 0.8, 2000, 3000])
    review.move(2, [2.3, 2.6, 2000, 4000])
    review.relabel(1, "type-01")
    for name in ("first", "a"):
        review = opened(clusters) if restart else review
        review.name_cluster("type-01", name)
        review.name_cluster("type-02", "b")
        assert "".join(trained(clusters)).replace("first", "a") == "aaabababa"
    review.relabel(3, "type-01")
    review.relabel(4, "b")
    review.name_cluster("type-02", "c")
    assert "".join(trained(clusters)) == "aaaaccaca"


def test_a_cleared_member_has_its_clusters_name_again(clusters):
    review = opened(clusters)
    review.name_cluster("type-01", "a")
    review.reject(0)
    review.relabel(2, "type-02")
    review.clear(0)
    review.clear(2)
    assert trained(clusters)[::2] == ["a"] * 4


def test_merged_clusters_are_one_from_then_on(clusters):
    review = opened(clusters)
    review.reject(1)
    review.merge_cluster("type-02", "type-01")
    review = opened(clusters)
    review.name_cluster("type-01", "a")
    assert trained(clusters) == ["a", "noise"] + ["a"] * 6
    assert Queues(review).sizes(View()) == {"type-01": 8}


def test_a_cluster_of_two_types_is_split_and_each_part_named(tmp_path):
    samples, truth = whistled("aab" * 8)
    write_wav(tmp_path / "song.wav", samples, RATE)
    pd.DataFrame(truth).assign(file="song.wav", label="type-01").to_csv(tmp_path / "labels.csv", index=False)
    review = opened(tmp_path)
    queues = Queues(review)
    review.undo(review.split_cluster("type-01"))
    assert queues.sizes(View()) == {"type-01": 24}
    review.split_cluster("type-01")
    assert queues.page(View("lowest", "type-01.2"), 0, 99).songs == list(range(2, 24, 3))
    opened(tmp_path).name_cluster("type-01", "a")
    opened(tmp_path).name_cluster("type-01.2", "b")
    assert "".join(trained(tmp_path)) == "aab" * 8
