import csv
import gzip
import io
import json
import random

import pytest

from stream_app.config import read_stream
from stream_app.events import files
from stream_app.events.decoder import Decoder
from stream_app.events.lines import InputError, TextFile
from tests.events.fates import DICE, NOW, STATS, fates_of, records

WEIGHED = DICE | {"count": "n"}
CLEAN = [("NA", "1", 1.5), ("007", "2", 2), ("Zoë", "3", 0.25)]
TABLE = "die,face,n\nNA,1,1.5\n007,2,2\nZoë,3,0.25\n"
OBJECTS = [{"die": die, "face": face, "n": n} for die, face, n in CLEAN]
LINES = "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in OBJECTS)


@pytest.fixture
def read(tmp_path):
    """Each event's line and fate, having checked that what `send` would publish fares the same."""

    def read(content, settings=WEIGHED, name="in.csv", encoding="utf-8", decimal=None):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        stream, found = read_stream("s", settings), []
        decoder = Decoder(stream)
        with TextFile(str(tmp_path / name), encoding) as file:
            for chunk in files.read_chunks(file, stream, decimal):
                size = len(chunk.lines)
                fates = fates_of(chunk.decode(decoder, NOW), size, "weight")
                sent = fates_of(decoder.decode(records(chunk.events()), NOW), size, "weight")
                assert sent == ["not_object" if fate == "bad_row" else fate for fate in fates]
                found += zip(chunk.lines, fates, strict=True)
        return found

    return read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", TABLE),
        ("a.txt", TABLE.rstrip()),
        ("a.csv", "\ufeff" + TABLE.replace("\n", "\r\n")),
        ("a.csv", TABLE.replace("\n", "\r")),
        ("a.csv", "sep=;\n" + TABLE.replace(",", ";").replace(".", ",")),
        ("a.tsv", TABLE.replace(",", "\t")),
        ("a.tsv", TABLE.replace(",", "\t").replace(".", ",")),
        ("a.csv", "Rolls, by die,,\nMay\n\n" + TABLE.replace("\n", "\n,,\n\n")),
        ("a.csv", TABLE.replace("die,face,n", " DIE , Face,N ").replace(",1,", " , 1 , ")),
        ("a.csv", TABLE.replace("NA", '"NA"').replace("1.5", '"1,5"').replace("2\n", "2,,\n")),
        ("a.csv.gz", gzip.compress(TABLE.encode())),
        ("a.jsonl", "\ufeff" + LINES.replace("\n", "\r\n \r\n")),
        ("a", LINES.rstrip()),
        ("a.jsonl.gz", gzip.compress(LINES.encode())),
        ("a.json", json.dumps(OBJECTS)),
        ("a.json", json.dumps(OBJECTS, indent=2)),
    ],
)
def test_every_form_gives_the_clean_result(read, name, content):
    assert [fate for _, fate in read(content, name=name)] == CLEAN


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_are_named_not_guessed(read, encoding):
    with pytest.raises(InputError, match="--encoding"):
        read(TABLE.encode(encoding))
    for name, text in [("a.csv", TABLE), ("a.jsonl", LINES)]:
        assert [
            fate for _, fate in read(text.encode(encoding), name=name, encoding=encoding)
        ] == CLEAN


def test_rejects_name_their_line(read):
    table = 'Title\ndie,face,n\n\n"two\nlines",1,1\na,1,1,5\nb,1\nc,9,1\n'
    assert read(table) == [
        (4, ("two\nlines", "1", 1)),
        (6, "bad_row"),
        (7, "empty_field"),
        (8, "unknown_category"),
    ]
    lines = b'[1]\n{"die": "\xff"}\n\n' + b"x" * (9 << 20) + b"\n" + LINES.encode()
    expected = [(1, "not_object"), (2, "not_json"), (4, "too_large"), (5, CLEAN[0])]
    assert read(lines, name="a.jsonl")[:4] == expected
    array = json.dumps([OBJECTS[0], 3], indent=1)
    assert read(array, name="a.json") == [(2, CLEAN[0]), (7, "not_object")]


def test_rows_that_cross_blocks_agree_with_the_csv_module(read, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK_CHARACTERS", 50)
    draw, text, expected, line = random.Random(3), io.StringIO("die,face\n"), [], 2
    text.seek(0, io.SEEK_END)
    for _ in range(9000):
        die = "x" + "".join(draw.choices('aaaaaaaa,"\n\u2028', k=draw.randrange(9))) + "x"
        csv.writer(text).writerow([die, 1])
        expected.append((line, (die, "1", 1)))
        line += die.count("\n") + 1
    assert len(text.getvalue()) > 1 << 16
    assert read(text.getvalue(), DICE) == expected


@pytest.mark.parametrize(
    "table",
    [
        "die,stats.a,stats.b,stats.c\nk,1,2,3\n",
        "die,stats[0],stats[1],stats[2]\nk,1,2,3\n",
        "C,b,A,die\n3,2,1,k\n",
        'die,stats\nk,"[1, 2, 3]"\n',
    ],
)
def test_values_in_a_table(read, table):
    assert read(table, STATS) == [(2, ("k", [1, 2, 3], 1))]


def test_paths_name_columns(read):
    stream = {"key": ["a.b", "c[0]"], "outcome": "my_face", "categories": [1, 2]}
    assert read("a.b,c.0,My Face\nx,y,2\n", stream) == [(2, ("x|y", "2", 1))]


@pytest.mark.parametrize(
    ("mark", "cell", "decimal", "number"),
    [
        (";", "1,234", None, 1.234),
        (";", "1.234,5", None, 1234.5),
        (";", "1 234", None, 1234),
        (";", "0.125", None, 0.125),
        (";", "1,234.5", None, 1234.5),
        (";", "1.234", "comma", 1234),
        (";", "1.234", "point", 1.234),
        ("\t", "1,234,567", None, 1234567),
        ("\t", "1,234", "point", 1234),
        ("\t", "1,234", "comma", 1.234),
    ],
)
def test_decimal_marks(read, mark, cell, decimal, number):
    table = f"die{mark}face{mark}n\na{mark}1{mark}{cell}\n"
    assert read(table, decimal=decimal) == [(2, ("a", "1", number))]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("die;face;n\na;1;1\na;1;1.234\n", r"line 3: '1.234'.*--decimal"),
        ('die,face,n\na,1,"1,234"\n', r"line 2: '1,234'.*--decimal"),
        ("Title\ndie,side,n\na,1,1\n", "no column 'face'.*line 2 are 'die', 'side', 'n'"),
        ("die,face,face,n\na,1,2,1\n", "several columns named 'face'"),
        ('die,face,n\na,1,1\n"b,1,1\nc,1,1\n', "line 3: a quote is never closed"),
        (gzip.compress(TABLE.encode())[:-9], "to its end"),
        ('[{"die": 1},\n{"die"}]', "line 2: the JSON array is broken"),
    ],
)
def test_a_file_that_cannot_be_read_gets_one_message(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name="input")


def test_spreadsheet_day_numbers_are_not_taken_for_seconds(read):
    with pytest.raises(InputError, match="line 2: 'date' is 43416"):
        read("die,face,date\na,1,43416\n", DICE | {"time": "date"})


@pytest.mark.parametrize("content", ["", "\n\n", "die,face,n\n", "[]"])
def test_a_file_with_no_events(read, content):
    assert read(content, name="input") == []
