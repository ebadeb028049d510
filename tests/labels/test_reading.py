from contextlib import suppress

import numpy as np
import pytest
from audio_files import put_wav
from scipy.io import savemat

from dunnock.errors import LabelError
from dunnock.labels.formats import SUFFIXES
from dunnock.labels.reading import read_labels
from dunnock.labels.sheets.tables import Sheet
from dunnock.labels.writing import write_labels

MANIFEST = "file,start_s,end_s,high_hz,label\nsite/a.wav,0.5,1.25,8000,Mésange\nsite/b.wav,2,3,,007\n"
RAVEN = "Selection\tView\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tSpecies\n"
SEQUENCE = "Begin Time (s)\tEnd Time (s)\tBegin Path\tFile Offset (s)\tAnnotation\n"
KALEIDOSCOPE = (
    "INDIR,FOLDER,IN FILE,CHANNEL,OFFSET,DURATION,Fmin,Fmean,Fmax,TOP1MATCH*,TOP1DIST,MANUAL ID\n"
    "D:\\in,night,a.wav,0,1.1,0.2,2000,3000,4000,cluster00,0.1,{}\nD:\\in,night,a.wav,0,3,1,2000,3000,4000,cluster01,0.3,\n"
)
TEXTGRID = (
    'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n3\n<exists>\n2\n'
    '"IntervalTier"\n"notes"\n0\n3\n3\n0\n1\n""\n1\n2 ! 5 "comment"\n"ð ""x"""\n2\n3\n" "\n'
    '"TextTier"\n"peaks"\n0\n3\n1\n1.5e0\n"p"\n'
)


@pytest.fixture
def read(tmp_path):
    """Rows with `file` relative to the table, and None for NaN."""

    def rows(text, name="a.txt", columns=("start_s", "end_s", "label"), encoding="utf-8", **options):
        if text is not None:
            (tmp_path / name).write_bytes(text.encode(encoding))
        table = read_labels(tmp_path / name, **options)
        table["file"] = table["file"].str.removeprefix(f"{tmp_path}/")
        return [tuple(None if cell != cell else cell for cell in row) for row in table[list(columns)].to_numpy()]

    return rows


SEMICOLONS = MANIFEST.replace(",", ";").replace("0.5", "0,5").replace("1.25", "1,25")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (MANIFEST, "utf-8"),
        (MANIFEST, "utf-8-sig"),
        (MANIFEST, "cp1252"),
        (MANIFEST.replace(",", "\t"), "utf-16"),
        (MANIFEST.replace("\n", "\r\n"), "utf-8"),
        (MANIFEST.replace("\n", "\r"), "utf-8"),
        (MANIFEST.replace("\n", ",,\n"), "utf-8"),
        (MANIFEST.replace(",", " , "), "utf-8"),
        (MANIFEST.replace("\n", "\n\n,,,,\n"), "utf-8"),
        (MANIFEST.replace("/", "\\"), "utf-8"),
        (MANIFEST.replace("é", "e\u0301"), "utf-8"),
        (MANIFEST.replace("8000", '"8,000"').replace(",,", ",NA,"), "utf-8"),
        (MANIFEST.replace(",Mésange", ', "Mésange"'), "utf-8"),
        (MANIFEST.replace("file,start_s,end_s,high_hz,label", "FileName,Start (s),END,High Hz,Label"), "utf-8"),
        ("File,my survey\n\n" + MANIFEST, "utf-8"),
        ("sep=;\n" + SEMICOLONS, "utf-8"),
        (SEMICOLONS.replace("8000", "8.000"), "utf-8"),
        (SEMICOLONS.replace("8000", "8\u00a0000,0"), "utf-8"),
    ],
)
def test_a_manifest_as_spreadsheets_save_it(read, text, encoding):
    assert read(text, "m.csv", ["file", "start_s", "end_s", "high_hz", "label"], encoding) == [
        ("site/a.wav", 0.5, 1.25, 8000, "Mésange"),
        ("site/b.wav", 2, 3, None, "007"),
    ]


def test_labels_are_kept_as_written(read):
    labels = ["NA", "None", "007", "a", "A", "1.50", "-", "'tis", "null", "鳥"]
    text = "file,label\n" + "".join(f"a.wav,{label} \n" for label in labels)
    assert read(text, "m.csv") == [(None, None, label) for label in labels]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.wav,2,1,,x", "ends at 1 s, before its start at 2 s"),
        ("a.wav,-1,1,,x", "before the recording"),
        ("a.wav,1,,,x", "both a start and an end"),
        ("a.wav,1,inf,,x", "absurdly large"),
        ("a.wav,0:1,2,,x", "start_s is '0:1'"),
        (",1,2,,x", "names no file"),
        ("a.wav,1,2,,Tit, great", "6 cells under 5"),
        ('"a.wav",1,2,,Tit, great,', "7 cells under 5"),
        ('a.wav,1,2,,"x\nb.wav,1,2,,y', "not closed"),
    ],
)
def test_an_error_names_the_file_and_line(read, row, cause):
    with pytest.raises(LabelError, match=f"m.csv line 6: .*{cause}"):
        read(f"Title\n{MANIFEST}\n{row}\n", "m.csv")


def test_a_comma_that_could_mean_either_is_refused(read):
    with pytest.raises(LabelError, match=r"line 2.*'1,250'.*decimals or thousands"):
        read('file,start_s,end_s,label\na.wav,1,"1,250",x\n', "m.csv")


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("t_min,t_max", "61.5,62"),
        ("min_t,max_t", "61.5,62"),
        ("offset,duration", "61.5,0.5"),
        ("Start (s),Duration (ms)", "61.5,500"),
        ("onset,offset,duration", "61.5,62,9"),
        ("start_ms,end_ms", "61500,62000"),
        ("start_s,end_s", "61.5 s,62s"),
        ("startTime,endTime", "61.5,62"),
        ("From,To", "1:01.5,1:02"),
        ("start,end", '"00:01:01,500",62'),
        ("Start (min),End (min)", "1.025,1.033333333333"),
        ("onset_sample,offset_sample", "492000,496000"),
        ("onset_sample,offset_sample,Sample rate", "61500,62000,1000"),
        ("onset_sample,offset_sample,onset_s,offset_s", "1,2,61.5,62"),
        ("start_s,end_s,t_min,t_max", ",,61.5,62"),
        ("start_s,end_s,t_min,t_max", "NA,NA,61.5,62"),
        ("Start (m:ss),End (m:ss)", "1:01.5,1:02"),
        ("start,end,from,to", "61.5,62,a,b"),
    ],
)
def test_times_under_other_names_and_in_other_units(read, tmp_path, header, cells):
    put_wav(tmp_path / "a.wav", 0.1)
    assert read(f"file,label,{header}\na.wav,x,{cells}\n", "m.csv") == [(61.5, 62, "x")]


@pytest.mark.parametrize(
    ("header", "cells"), [("f_min,f_max", "2000,4500"), ("Low (kHz),High (kHz)", "2,4.5"), ("low_f,high_f", "2e3,4500")]
)
def test_frequencies_under_other_names(read, header, cells):
    assert read(f"file,label,start,end,{header}\na.wav,x,0,1,{cells}\n", "m.csv", ["low_hz", "high_hz"]) == [
        (2000, 4500)
    ]


@pytest.mark.parametrize(
    ("header", "rows", "cause"),
    [
        ("offset", ["3"], "times seem to be in offset"),
        ("Time (s)", ["3"], r"times seem to be in Time \(s\)"),
        ("call_start,call_end", ["0:03,0:04"], "times seem to be in call_start, call_end"),
        ("call_start,call_end", ["3 s,4 s", "n/a,"], "times seem to be in call_start, call_end"),
        ("Anfang,Ende", ["1,2", "3,4"], "times seem to be in Anfang, Ende"),
        ("start_sample,end_sample", ["1,2"], "start_sample counts samples, but the rate of .*a.wav is not known"),
        ("start,onset,end", ["1,2,3"], "start and onset both give start_s"),
        ("start,end,f_min,f_max", ["1,2,3,4"], "f_max seems to be in kilohertz"),
        ("start,end", ["2025-05-10 05:00:00,2025-05-10 05:00:03"], "line 2: start is '2025"),
        ("offset,duration", ["1,2", ",2"], "line 3: give both a start and an end"),
        ("start_s,end_s", ["1 ms,2 ms"], "start_s is '1 ms'"),
        ("channel", ["0"], "line 2: expected a channel counted from 1"),
    ],
)
def test_times_that_cannot_be_read_are_refused_by_name(read, header, rows, cause):
    with pytest.raises(LabelError, match=cause):
        read(f"file,label,{header}\n" + "".join(f"a.wav,x,{row}\n" for row in rows), "m.csv")


def test_numbers_about_a_whole_recording_are_not_times(read, caplog):
    caplog.set_level("INFO", "dunnock")
    text = "file,label,duration,time,utc_offset,start_date\na.wav,x,61.5,06:30,2,20250510\n"
    assert read(text, "m.csv") == [(None, None, "x")]
    assert "not taken for times: duration, time, utc_offset, start_date" in caplog.text
    assert read("file,label,start_s,end_s,offset\na.wav,x,,,3\n", "m.csv") == [(None, None, "x")]


def test_each_event_keeps_its_channel(read):
    raven = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tSpecies\n"
    rows = "".join(f"1\t{view} 1\t{channel}\t1\t2\tx\n" for channel in "12" for view in ("Waveform", "Spectrogram"))
    assert read(raven + rows, columns=["channel"]) == [(1,), (2,)]
    assert read("file,label,Channel\na,x,2\na,x,Left\na,x,\n", "m.csv", ["channel"]) == [(2,), (1,), (None,)]
    assert read(KALEIDOSCOPE.format("").replace("wav,0,3", "wav,1,3"), "c.csv", ["channel"]) == [(1,), (2,)]


def test_birdnets_channel_1_says_nothing(tmp_path):
    header = "Channel\tBegin Time (s)\tEnd Time (s)\tCommon Name\tConfidence\n"
    (tmp_path / "a.txt").write_text(header + "1\t0\t3\tWren\t.5\n")
    assert "channel" not in read_labels(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("name", "text", "label", "probability"),
    [
        ("a.BirdNET.results.txt", "Pica pica_Magpie\t0.9100", "Pica pica_Magpie", 0.91),
        ("a.BirdNET.results.txt", "Pica pica, Magpie\t1", "Pica pica_Magpie", 1),
        ("a_scores.txt", "FIBI;0.91", "FIBI", 0.91),
        ("a_HawkEars.txt", "FIBI;1.000", "FIBI", 1),
        ("a_nighthawk_audacity.txt", "firbir (0,91)", "firbir", 0.91),
        ("a.txt", "song (1)", "song (1)", None),
        ("a.txt", "Great tit, male;2.5", "Great tit, male;2.5", None),
    ],
)
def test_a_score_in_an_audacity_label(read, tmp_path, name, text, label, probability):
    put_wav(tmp_path / "a.flac")
    assert read(f"0\t3\t{text}\n3\t6\tmine (0.5)\n", name, ["file", "label", "probability"]) == [
        ("a.flac", label, probability),
        ("a.flac", "mine", 0.5),
    ]


def test_kaleidoscopes_advice_works(read, caplog):
    caplog.set_level("INFO", "dunnock")
    text = "IN FILE,OFFSET,DURATION,AUTO ID*,MANUAL ID\na.wav,0,5,AB,AB\nb.wav,0,5,NoID,\nc.wav,0,5,CD,\n"
    assert read(text, "id.csv", ["label"]) == [("AB",), ("unknown",), ("unknown",)]
    assert '--label-column "AUTO ID"' in caplog.text
    assert read(None, "id.csv", ["label"], label_column="AUTO ID") == [("AB",), ("unknown",), ("CD",)]


def test_birdnet_in_kaleidoscopes_format(read):
    header = "INDIR,FOLDER,IN FILE,OFFSET,DURATION,scientific_name,common_name,confidence\n"
    found = read(header + "/d,e,a.wav,3,3,Pica pica,Magpie,.8\n", "k.csv", ["end_s", "label", "probability"])
    assert found == [(6, "Pica pica_Magpie", 0.8)]


def test_differences_that_nobody_can_see_make_no_class(read):
    labels = ["Pica pica", "Pica\u00a0pica", "Pica  pica", "Pica\u202fpica\u200b", "\ufeffPi\u00adca pica\u3000"]
    text = "file,label\n" + "".join(f"a.wav,{label}\n" for label in labels)
    assert set(read(text, "m.csv", ["label"])) == {("Pica pica",)}


def test_raven_is_read_by_column_name_with_short_rows_and_trailing_tabs(read):
    text = 'Class\tEnd Time (s)\tBegin Time (s)\tNotes\t\n"chip" call\t2\t1\n\t4\t3\tfaint\t\t\t\n'
    assert read(text) == [(1, 2, '"chip" call'), (3, 4, "unknown")]


def test_an_annotation_without_times_does_not_label_its_whole_file(read):
    for text in (RAVEN + "1\tSpectrogram 1\t\t\t0\t0\tx\n", KALEIDOSCOPE.format("x").replace("1.1", "")):
        with pytest.raises(LabelError, match="line 2: expected a start and an end"):
            read(text)


def test_raven_views_are_one_event(read):
    rows = "1\tWaveform 1\t1\t2\t0\t0\t\n1\tSpectrogram 1\t1\t2\t5\t9\tx\n2\tSpectrogram 1\t1\t2\t10\t19\tx\n"
    assert read(RAVEN + rows, columns=["low_hz", "label"]) == [(5, "x"), (10, "x")]
    assert read(RAVEN) == []


def test_two_label_columns_need_a_choice(read):
    text = "Begin Time (s)\tEnd Time (s)\tSpecies\tAnnotation\n1\t2\twren\tsong\n"
    with pytest.raises(LabelError, match=r"Species or Annotation.*--label-column"):
        read(text)
    assert read(text, label_column="annotation") == [(1, 2, "song")]
    with pytest.raises(LabelError, match="no column 'bird'"):
        read(text, label_column="bird")


def test_raven_of_several_recordings(read, tmp_path):
    for name in ["site-a/X.WAV", "site-b/X.WAV", "y.flac"]:
        put_wav(tmp_path / name)
    rows = "1\t1.5\tE:\\site-a\\X.WAV\t1\tx\n60.25\t61\tE:\\site-b\\X.WAV\t0.25\tx\n121\t122\t/old/y.wav\t1\tx\n"
    assert read(SEQUENCE + rows, columns=["file", "start_s", "end_s"]) == [
        ("site-a/X.WAV", 1, 1.5),
        ("site-b/X.WAV", 0.25, 1),
        ("y.flac", 1, 2),
    ]
    with pytest.raises(LabelError, match="File Offset"):
        read((SEQUENCE + rows).replace("File Offset (s)", "Other"))


def test_two_absent_recordings_of_one_name_stay_apart(read, tmp_path):
    put_wav(tmp_path / "X.WAV")
    rows = "1\t2\tE:\\a\\X.WAV\t1\tx\n61\t62\tE:\\b\\X.WAV\t1\tx\n"
    assert read(SEQUENCE + rows, columns=["file"]) == [("E:/a/X.WAV",), ("E:/b/X.WAV",)]


def test_birdnet_without_its_nocall_rows(read):
    columns = ["file", "start_s", "label", "probability"]
    table = "Begin Time (s)\tEnd Time (s)\tCommon Name\tConfidence\n0\t3\tnocall\t1\n3\t6\tWren\t.5\n"
    assert read(table, "a.BirdNET.selection.table.txt", columns) == [("a.wav", 3, "Wren", 0.5)]
    csv = "Start (s),End (s),Scientific name,Common name,Confidence,File\n0,3,Pica pica,Magpie,0.9,C:/x\\b.WAV\n"
    assert read(csv + "3,6,nocall,nocall,1,C:/x\\b.WAV\n", "r.csv", columns) == [("b.WAV", 0, "Pica pica_Magpie", 0.9)]


def test_audacity(read):
    text = "0,5\t1,250\ta b\n\\\t100,0\t200,0\n2\t2\tpoint\n\n3\t4\t\n\\\t-1\t900\n5\t6\n"
    assert read(text, columns=["start_s", "end_s", "low_hz", "high_hz", "label"]) == [
        (0.5, 1.25, 100, 200, "a b"),
        (2, 2, None, None, "point"),
        (3, 4, None, 900, "unknown"),
        (5, 6, None, None, "unknown"),
    ]
    assert read("") == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_textgrid_tiers(read, encoding):
    assert read(TEXTGRID, encoding=encoding, label_column="notes") == [(1, 2, 'ð "x"')]
    assert read(TEXTGRID, encoding=encoding, label_column="peaks") == [(1.5, 1.5, "p")]
    with pytest.raises(LabelError, match="notes or peaks"):
        read(TEXTGRID)
    with pytest.raises(LabelError, match="cut short"):
        read(TEXTGRID[:-5])


def test_kaleidoscope_prefers_manual_ids(read):
    columns = ["file", "start_s", "end_s", "high_hz", "label"]
    assert read(KALEIDOSCOPE.format(""), "cluster.csv", columns)[0] == ("a.wav", 1.1, 1.3, 4000, "cluster00")
    assert read(KALEIDOSCOPE.format("wren"), "cluster.csv") == [(1.1, 1.3, "wren"), (3, 4, "unknown")]


@pytest.mark.parametrize("labels", ["", "a", "aA-"])
@pytest.mark.parametrize("compress", [False, True])
def test_notmat(read, tmp_path, labels, compress):
    onsets = 1000.0 * np.arange(len(labels))[:, None]
    stored = {"Fs": 32000, "notes": {"by": "x"}, "onsets": onsets, "offsets": onsets + 250, "labels": labels}
    savemat(tmp_path / "b.1.cbin.not.mat", stored, do_compression=compress)
    assert read(None, "b.1.cbin.not.mat", ["file", "start_s", "end_s", "label"]) == [
        ("b.1.cbin", at, at + 0.25, label.replace("-", "unknown")) for at, label in enumerate(labels)
    ]


def test_notmat_with_an_unknown_number_type(read, tmp_path):
    path = tmp_path / "b.not.mat"
    savemat(path, {"onsets": [1.0, 3], "offsets": [2.0, 4], "labels": "ab"})
    path.write_bytes(path.read_bytes().replace(b"onsets\0\0\x09\0", b"onsets\0\0\xff\x7f"))
    with pytest.raises(LabelError, match="not a MATLAB file"):
        read(None, path.name)


def test_an_oversized_table_is_refused_unread(tmp_path):
    with (tmp_path / "m.csv").open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(LabelError, match="limit of 1024 MB"):
        read_labels(tmp_path / "m.csv")


def test_read_table_for_other_tables(tmp_path):
    (tmp_path / "t.csv").write_text("Thresholds\nLABEL;Threshold;My Note\n\nNA;0,5\n")
    table = Sheet(tmp_path / "t.csv").table(["label", "threshold"], numeric=["threshold"])
    assert table.to_dict("index") == {4: {"label": "NA", "threshold": 0.5, "My Note": ""}}
    with pytest.raises(LabelError, match="no row names the columns site"):
        Sheet(tmp_path / "t.csv").table(["site"])


def clean_samples(folder):
    (folder / "m.csv").write_text(MANIFEST)
    table = read_labels(folder / "m.csv").assign(file="a.wav", probability=0.5)
    for format, suffix in SUFFIXES.items():
        write_labels(table, folder / f"{format}{suffix}", format=format)
    (folder / "cluster.csv").write_text(KALEIDOSCOPE.format("wren"))
    savemat(folder / "b.not.mat", {"onsets": [1.0, 3], "offsets": [2.0, 4], "labels": "ab"})
    return sorted(folder.iterdir())


def mutated(data, random):
    pieces = [*(bytes([byte]) for byte in b"\t\n\r\",;\\.-e/\0\xff' "), b"1e999", b"nan", b"label", b"file", b"9" * 400]
    for _ in range(random.integers(1, 4)):
        at, cut = random.integers(len(data) + 1), random.choice([0, 1, 1, 1, 5, 40])
        other = random.integers(len(data) + 1)
        put = [pieces[random.integers(len(pieces))], random.bytes(1), b"", data[other : other + 20]]
        data = data[:at] + put[random.integers(4)] + data[at + cut :]
    return data


def test_fuzzed_files_give_sound_tables_or_label_errors(
    tmp_path,
):
    random = np.random.default_rng(0)
    for path in clean_samples(tmp_path):
        clean = path.read_bytes()
        for _ in range(30):
            path.write_bytes(mutated(clean, random))
            with suppress(LabelError):
                table = read_labels(path)
                assert not (table["end_s"] < table["start_s"]).any()
                assert (table["label"].str.len() > 0).all()


REAL = {
    "dacee1d6_soundscape.BirdNET.selection.table.txt": (25, 0, "Black-capped Chickadee"),
    "LBH 1 selection table example.txt": (3, 1.169355, "unknown"),
    "LBH multiple selection table warbleR.txt": (11, 1.169355, "unknown"),
    "Phaethornis multiple sound files.txt": (11, 1.169355, "unknown"),
    "test_example_1.csv": (73, 12, "Strix varia_Barred Owl"),
    "Recording_1_Segment_02.Table.1.selections.txt": (6, 154.387793, "EATO"),
    "cold_forest_daylight_label.txt": (160, 0.594519, "1"),
    "spinetail.txt": (18, 0.101385, "SP"),
    "67674121.181018013806.Table.1.selections.txt": (773, 9.753681, "fish"),
    "EmptyExample.Table.1.selections.txt": (0,),
    "MSD-0003_20180427_2minstart00.Table.1.selections.txt": (10, 1.897648, "WOTH"),
    "raven_with_Annotation_col.txt": (1, 1.897648, "CSWA"),
}


def test_every_real_label_file(real_data):
    for path in (real_data / "formats").glob("*/*"):
        if path.suffix in (".txt", ".csv", ".TextGrid"):
            table = read_labels(path, label_column="phonemes" if path.suffix == ".TextGrid" else None)
            first = table.head(1).round(6)
            expected = (15, 0.06835, "ð") if path.suffix == ".TextGrid" else REAL[path.name]
            assert (len(table), *first["start_s"], *first["label"]) == expected
    sequence = read_labels(real_data / "formats/Rraven/LBH multiple selection table warbleR.txt").iloc[3]
    assert sequence["file"].endswith("Rraven/Phae.long2.wav")
    assert (sequence["start_s"], sequence["end_s"]) == pytest.approx((0.160, 0.160 + 2.792213620 - 2.659642712))


@pytest.mark.parametrize(("newline", "ending"), [("\n", ""), ("\n", "\n"), ("\r\n", "\r\n")])
def test_short_rows_of_a_long_table_are_padded(tmp_path, newline, ending):
    rng = np.random.default_rng(0)
    rows = [[f"{row}é"] + ["x" * rng.integers(70) for _ in range(rng.integers(4))] for row in range(9000)]
    (tmp_path / "a.txt").write_bytes((newline.join(map("\t".join, [list("abcd"), *rows])) + ending).encode())
    table = Sheet(tmp_path / "a.txt").table(["a", "d"])
    assert table.to_numpy().tolist() == [[*row, "", "", ""][:4] for row in rows]
    assert table.index[-1] == 9001


def test_a_header_with_an_apostrophe_and_no_rows_is_an_empty_table(read):
    assert read("file,label,Ann's notes\n", "m.csv") == []
