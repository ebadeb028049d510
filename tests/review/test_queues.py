import numpy as np
import pytest
from made_review import PLACES, opened, scattered_songs, song, songs_survey

from dunnock.review.queues import Queues, View


def queued(queues, *view, **filters):
    """Every song, page by page."""
    songs, start = [], 0
    while start is not None:
        page = queues.page(View(*view, **filters), start, 5)
        songs, start = songs + page.songs, page.next
    return songs


@pytest.mark.parametrize("count", [1, 2, 10, 97])
def test_every_queue_holds_each_song_once(tmp_path, count):
    review = opened(songs_survey(tmp_path, scattered_songs(count, syllables=2), seconds=1))
    queues = Queues(review)
    for queue in ("teaching", "spread", "highest", "lowest"):
        assert sorted(queued(queues, queue)) == list(range(count))
    for queue, sign in (("lowest", 1), ("highest", -1)):
        assert (sign * np.diff([queues.score(review.songs[number]) for number in queued(queues, queue)]) > 0).all()


def test_the_first_page_of_the_fair_sample_covers_the_scores(tmp_path):
    review = opened(songs_survey(tmp_path, scattered_songs(300), seconds=1))
    queues = Queues(review)
    scores = np.array([queues.score(review.songs[number]) for number in queues.page(View("spread"), 0, 12).songs])
    assert set((scores.clip(max=0.99) * 10).astype(int)) == {5, 6, 7, 8, 9}


def test_filters_agree_with_a_plain_search(tmp_path):
    rng = np.random.default_rng(0)
    made = [each.assign(label=rng.choice(["robin", "wren", "unknown"])) for each in scattered_songs(60)]
    review = opened(songs_survey(tmp_path, made, seconds=1))
    queues, table = Queues(review), review.folder.table
    places = [PLACES[int(file[-5])] for file in table["file"]]
    states = rng.choice(["open", "rejected", "relabelled"], 60)
    for row in np.flatnonzero(states != "open").tolist():
        review.relabel(row, "noise" if states[row] == "rejected" else "tit")
    for _ in range(60):
        label, site, day = rng.choice(["robin", "unknown"]), rng.choice(["", "reeds"]), rng.choice(["", "2026-05-02"])
        state, queue = rng.choice([*set(states), "all"]), rng.choice(["teaching", "spread", "highest"])
        wanted = [
            row
            for row, place in enumerate(places)
            if table["label"][row] == label and {site, day} <= {"", *place} and state in ("all", states[row])
        ]
        found = queued(queues, queue, label, site, day, state)
        assert sorted(row for number in found for row in review.songs[number].sounds) == wanted


def test_a_day_is_the_sites_own(tmp_path):
    survey = songs_survey(tmp_path, [song(start_s=1), song(start_s=6)])
    files = (survey / "files.csv").read_text().replace("01T05:00:00+00:00", "01T13:59:56+00:00")
    (survey / "files.csv").write_text(files.replace("UTC", "Australia/Brisbane"))
    assert opened(survey).songs.table["day"].tolist() == ["2026-05-01", "2026-05-02"]


def test_pages_keep_their_places_and_lead_back_to_what_was_skipped(tmp_path):
    review = opened(songs_survey(tmp_path, scattered_songs(12), seconds=1))
    queues, view = Queues(review), View("highest")
    first = queues.page(view, 0, 5)
    second = queues.page(view, first.next, 5)
    for number in first.songs[:2] + first.songs[3:]:
        review.accept(None, song=number)
    assert queues.page(view, first.next, 5) == second._replace(previous=2)
    review.reject(None, song=first.songs[2])
    assert queues.page(view, first.next, 5).previous is None
    latest_first = [first.songs[place] for place in (2, 4, 3, 1, 0)]
    assert queued(Queues(opened(review.folder.path)), "teaching", state="decided") == latest_first


def test_presence_offers_the_best_until_one_is_confirmed(tmp_path):
    robins = [song("robin", 1, 2, 0.9), song("robin", 4, 2, 0.7), song("robin", 1, 2, 0.8, 1)]
    others = [song("robin", 1, 2, 0.6, 2), song("wren", 4, 2, 0.55, 2), song("Engine_Engine", 7, 2, 0.99)]
    review = opened(songs_survey(tmp_path, robins + others))
    queues, view = Queues(review), View("presence")

    def scores(songs):
        return [round(queues.score(review.songs[number]), 2) for number in songs]

    assert scores(queued(queues, "daily")) == [0.9, 0.8, 0.6, 0.55]
    assert scores(queued(queues, "presence", day="2026-05-02")) == [0.8]
    shown = queued(queues, "presence")
    assert scores(shown) == [0.9, 0.6, 0.55]
    review.reject(None, song=shown[0])
    shown = queues.after_change(view, shown)
    assert scores(shown) == [0.9, 0.8, 0.6, 0.55]
    review.accept(None, song=shown[1])
    review.relabel(None, "robin", song=shown[3])
    assert scores(queues.after_change(view, shown)) == [0.9, 0.8, 0.55]
    assert queued(queues, "presence") == []
    assert scores(queued(queues, "daily")) == [0.7]


def test_the_fair_sample_shows_again_what_other_queues_decided(tmp_path):
    review = opened(songs_survey(tmp_path, scattered_songs(3, syllables=2), seconds=1))
    queues = Queues(review)
    review.accept(None, song=0, chosen_by="presence")
    review.accept(None, song=1, chosen_by="spread")
    review.reject(None, song=1, chosen_by="decided")
    assert sorted(queued(queues, "spread")) == [0, 2]
    assert queued(queues, "highest") == [2]
    review.accept(None, song=0, chosen_by="spread")
    assert queued(queues, "spread") == [2]


def test_a_survey_that_found_nothing_has_empty_queues(tmp_path):
    queues = Queues(opened(songs_survey(tmp_path, [song(syllables=0)], seconds=1)))
    assert not any(queued(queues, queue) for queue in ("teaching", "spread", "presence", "daily"))


def test_the_teaching_queue_shows_a_long_bout_whole(tmp_path):
    review = opened(songs_survey(tmp_path, [song(list("ab" * 20), syllables=40)], seconds=18, recipe="syllables"))
    assert [len(review.songs[number].sounds) for number in queued(Queues(review), "teaching")] == [40]
