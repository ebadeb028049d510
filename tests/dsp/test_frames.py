import numpy as np

from dunnock.audio.clip import Clip
from dunnock.dsp.frames import box_frames, clip_frames, frame_starts


def test_chunks_share_out_the_frames_of_the_whole():
    samples, hop_s = np.zeros(48000, np.float32), 128 / 44100
    placed = []
    for clip in Clip(samples, 48000), Clip(samples[:12345], 48000), Clip(samples[12345:], 48000, 12345):
        placed.append(frame_starts(clip, clip_frames(clip, hop_s), hop_s, 279) + clip.offset)
    assert placed[0].tolist() == [*placed[1], *placed[2]]
    assert np.abs((placed[0] + 139) / 48000 - np.arange(345) * hop_s).max() <= 0.5 / 48000


def test_a_box_gets_the_frames_centred_in_it_or_else_the_nearest():
    numbers, bounds = box_frames(np.array([[0.07, 0.1], [0.017, 0.019], [0.5, 0.5]]), 0.01)
    assert (numbers.tolist(), bounds.tolist()) == ([7, 8, 9, 2, 50], [0, 3, 4, 5])
    assert [part.tolist() for part in box_frames(np.empty((0, 4)), 0.01)] == [[], [0]]
