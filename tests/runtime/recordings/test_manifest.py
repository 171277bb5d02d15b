from dataclasses import replace

import pytest

from bd_runtime.errors import InputError
from bd_runtime.recordings.manifest import Entry, entries_for, read_manifest, write_manifest

CLEAN = "file,label,rate_hz,full_scale_g\nrun/a.wav,inner,25600,0.5\nb.wav,,12000,1.214\n"


def read(folder, text):
    (folder / "manifest.csv").write_bytes(text.encode())
    return read_manifest(folder)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace("0.5", "0,5").replace("1.2", "1,2"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("25600", '"25,600"'),
        CLEAN.replace("run/", "run\\"),
        CLEAN.replace("file,label,rate_hz", '"File",LABEL,Rate (Hz)'),
        CLEAN + "Total,,37600,1.714\n",
        CLEAN.replace("b.wav,,", "b.wav,N/A,"),
        "Pump 3 recordings,,,\n\n" + CLEAN + ",,,\n# checked\n",
    ],
)
def test_every_spelling_gives_the_same_rows(tmp_path, text):
    assert read(tmp_path, text) == [
        Entry(file="run/a.wav", folder=tmp_path, label="inner", rate_hz=25_600, full_scale_g=0.5),
        Entry(file="b.wav", folder=tmp_path, rate_hz=12_000, full_scale_g=1.214),
    ]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "no header with a 'file' column"),
        ("file,rpm\na.wav,fast", "line 2: rpm is 'fast'"),
        ("file,rpm\na.wav,-5", "line 2: rpm is '-5'"),
        ("file,rpm\n,1500", "line 2 names no file"),
        ("file,rpm\na.wav,1,5", "line 2 has 3 cells"),
        ('file,rpm\na.wav,"1,500"', "decimals or thousands"),
        ('file,label\na.wav,"inner\nb.wav,outer\n', "line 3"),
        ("file,rpm,RPM\na.wav,1,2", "two columns named 'rpm'"),
        ("file;rpm\na.wav;1.480", "could be 1.48 or 1480"),
        ("file;rate_hz\na.wav;25.600", "could be 25.6 or 25600"),
        ("file,bpfo\na.wav,3.5", "all of bpfo, bpfi and bsf"),
        ("file,snapshot_samples\na.wav,2.5", "whole number"),
    ],
)
def test_a_bad_manifest_is_refused_with_its_cause(tmp_path, text, complaint):
    with pytest.raises(InputError, match=complaint):
        read(tmp_path, text)


def test_a_misspelt_column_is_pointed_out(tmp_path, caplog):
    read(tmp_path, "file,rate\na.wav,8000")
    assert "'rate_hz'" in caplog.text


def test_rewriting_keeps_the_users_columns_and_runs_no_formula(tmp_path):
    (entry,) = read(tmp_path, 'file,Who\na.wav,"Night shift, B"')
    entry = replace(entry, label="=1+1", rate_hz=26_667.123)
    write_manifest(tmp_path, [entry])
    assert read_manifest(tmp_path) == [entry]
    assert ",'=1+1," in (tmp_path / "manifest.csv").read_text()


def test_a_row_is_found_from_a_subfolder_but_not_for_a_namesake(tmp_path):
    entries = read(tmp_path, CLEAN)
    assert entries_for(tmp_path / "run/a.wav") == entries[:1]
    assert entries_for(tmp_path / "a.wav") == []


@pytest.mark.parametrize("written", ["Zoe\u0308.wav", "ZO\u00cb.WAV", "run/../Zo\u00eb.wav"])
def test_a_row_is_found_however_its_name_is_spelled(tmp_path, written):
    (entry,) = read(tmp_path, f"file,channel\n{written},2.0")
    assert entries_for(tmp_path / "Zo\u00eb.wav") == [entry]
    assert entry.channel == "2"


def test_another_programs_manifest_is_left_alone(tmp_path):
    (tmp_path / "manifest.csv").write_text("parcel,weight\n1,2\n")
    assert entries_for(tmp_path / "a.wav") == []


def test_a_file_name_that_is_not_utf8_cannot_be_listed(tmp_path):
    with pytest.raises(InputError, match=r"caf\?.wav is not UTF-8"):
        write_manifest(tmp_path, [Entry(file="caf\udce9.wav")])
    assert not list(tmp_path.iterdir())
