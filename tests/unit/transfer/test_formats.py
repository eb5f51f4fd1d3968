"""Files as people and programs save them."""

import gzip
import io
import json
import sys
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from woodfrog import InvalidInputError
from woodfrog.transfer import exporting, jsonfiles, sources, times
from woodfrog.transfer.fields import Reading

ROWS = [
    {"id": "1", "text": 'Zoë said "tea, please"', "tags": ["a", "b"], "importance": 0.5},
    {"id": "2", "text": "two\nlines", "metadata": {"n": 2**70}},
]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
TABLE = (
    "id,text,tags,importance,metadata\n"
    '1,"Zoë said ""tea, please""","a, b",0.5,\n'
    f'2,"two\nlines",,,"{{""n"": {2**70}}}"\n'
)
EXCEL = (
    "My notes;;;;\r\n;;;;\r\nID ;Text;Tags;Importance;Metadata;\r\n"
    '1;"Zoë said ""tea, please""";a|b;0,5;\r\n;;;;\r\n'
    f'2;"two\r\nlines";;;"{{""n"": {2**70}}}";\r\n'
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", LINES),
        ("a.JSONL", "\r\n" + LINES.replace("\n", "\r\n\r\n").rstrip()),
        ("lines.json", LINES),
        ("a.json", json.dumps(ROWS)),
        ("a.json", json.dumps(ROWS, indent=2)),
        ("jq.json", "\n".join(json.dumps(row, indent=2) for row in ROWS)),
        ("a.csv", TABLE),
        ("a.csv", EXCEL),
        ("a.tsv", EXCEL.replace(";", "\t")),
    ],
)
def test_every_way_of_saving_gives_the_same_memories(read, name, content, encoding):
    assert read(name, content.encode(encoding)) == (
        [{"namespace": "default"} | r for r in ROWS],
        {},
    )


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ('{"text": "x", "colour": "red"}', "unknown field 'colour'"),
        ('{"text": "x", "text": "y"}', "twice"),
        ('{"text": "x", "Text": "y"}', "two fields"),
        ('{"text": "x", "metadata": {"n": NaN}}', "JSON has no nan"),
        ('{"text": "x", "event_time": "2024-03-01"}', "--timezone"),
        ('{"text": "x", "delete_time": "2024-03-01T00:00Z"}', "bring it back"),
        ('{"text": "x", "namespace": "a//b"}', "not a namespace"),
        ('{"text": "\\ud800"}', "surrogate"),
        ('{"text": 5}', "text"),
        ('{"id": "x"}', "no text"),
        ('"words"', "JSON object"),
    ],
)
@pytest.mark.parametrize("layout", ["\n{0}\n{1}\n{0}\n", "[\n{0},\n{1},\n{0}]"])
def test_a_bad_row_is_named_by_its_line_and_the_others_are_read(read, layout, row, said):
    good, bad = read("a.json", layout.format('{"text": "ok"}', row))
    assert len(good) == 2
    assert list(bad) == [3]
    assert said in bad[3]


def test_an_array_is_read_across_chunks_with_the_right_lines(read, monkeypatch):
    monkeypatch.setattr(jsonfiles, "_CHUNK", 7)
    rows = [{"text": f"] {{ é {n}"} for n in range(30)]
    good, bad = read("a.json", json.dumps([*rows, {}], indent=1))
    assert [row["text"] for row in good] == [row["text"] for row in rows]
    assert list(bad) == [2 + 3 * 30]


@pytest.mark.parametrize("end", ["", ', {"text": "cu'])
def test_an_array_that_was_cut_short_is_a_failure(read, end):
    good, bad = read("a.json", '[{"text": "ok"}' + end)
    assert (len(good), len(bad)) == (1, 1)


@pytest.mark.parametrize("above", ["```json\n", "// my notes\n\n"])
def test_a_wrapped_array_is_one_error_and_not_one_for_each_line(read, above):
    with pytest.raises(InvalidInputError, match="no comments or ``` fences"):
        read("a.json", above + json.dumps(ROWS, indent=2))


@pytest.mark.parametrize("written", ["0.75", "0,75", "\uff10\uff0e\uff17\uff15"])
def test_a_number_is_read_as_keyboards_write_it(read, written):
    assert read("a.tsv", f"text\timportance\nx\t{written}\n")[0][0]["importance"] == 0.75


def test_a_derived_id_never_changes(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b'{"text": "x"}\n' * 2)))
    with sources.open_source(sources.STANDARD_STREAM, "json", Reading(), print) as source:
        assert [item.fields["id"] for item in source.items] == [
            "8576f21a144a00046729d79e",
            "1085f8d18dd74a2743e91689",
        ]


def test_a_table_row_that_could_be_misread_is_refused(read):
    good, bad = read(
        "a.csv", 'id,text\n1,tea, not coffee\n2,"Hi" she said\n3,ok\n4,"open\n5,lost\n'
    )
    assert [row["id"] for row in good] == ["3"]
    assert list(bad) == [2, 3, 5]
    assert "lines 5 to 6" in bad[5]


def test_unknown_columns_reach_the_metadata_only_on_request(read):
    table = "Note,Mood,metadata.room\nhello,calm,007\n"
    with pytest.raises(InvalidInputError, match="--rename"):
        read("a.csv", table)
    assert "'Mood'" in read("a.csv", table, renames={"note": "text"})[1][2]
    [row], _ = read("a.csv", table, renames={"note": "text"}, extra_as_metadata=True)
    assert row["metadata"] == {"Mood": "calm", "room": "007"}


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", "text\nZoë\n"), ("a.jsonl", '\n{"text": "Zoë"}'), ("a.txt", "\nZoë")],
)
def test_a_legacy_encoding_is_named_and_never_guessed(read, name, content):
    assert "--encoding cp1252" in read(name, content.encode("cp1252"))[1][2]
    assert read(name, content.encode("cp1252"), encoding="cp1252")[0][0]["text"] == "Zoë"


def test_a_binary_file_is_refused(read):
    with pytest.raises(InvalidInputError, match="not text"):
        read("a.jsonl", gzip.compress(LINES.encode()))


@pytest.mark.parametrize(
    ("split", "texts"),
    [
        ("paragraph", ["# A\n\none\ntwo", "# A\n\n## B\n```\n# c\n\nd\n```", "# A\n\n## B\nend"]),
        ("line", ["# A\n\none", "# A\n\ntwo", *(f"# A\n\n## B\n{x}" for x in ("# c", "d", "end"))]),
        ("none", ["# A\n\none\ntwo\n## B\n```\n# c\n\nd\n```\n\n\nend"]),
    ],
)
def test_markdown_is_split_as_asked_into_one_thread(read, split, texts):
    good, _ = read("a.md", "# A\n\none\ntwo\n## B\n```\n# c\n\nd\n```\n\n\nend\n", split=split)
    assert [(row["text"], row["thread"]) for row in good] == [(text, "a.md") for text in texts]


def test_a_derived_id_survives_edits_to_other_rows_and_belongs_to_its_file(read):
    def ids(name, content):
        return [row["id"] for row in read(name, content)[0]]

    first = ids("a.csv", "text,importance\nsame,0.50\nbad,x\nsame,0.50\n")
    fixed = ids("a.csv", "text;importance\nnew;\nsame;0,5\nbad;1\nsame;0,5\n")
    assert len(set(first)) == 2
    assert first == [fixed[1], fixed[3]]
    assert not set(first) & set(ids("b.csv", "text,importance\nsame,0.50\nsame,0.50\n"))


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("2024-03-01 14:30", None),
        ("2024/3/1 14:30", "dmy"),
        ("1 Mar 2024 2:30 PM", None),
        ("01.03.2024 14:30", "dmy"),
        ("3/1/2024 14:30", "mdy"),
        ("2024-03-01 13:30 UTC", None),
        ("March 1, 2024 15:30 GMT+2", None),
    ],
)
def test_a_time_is_read_as_people_write_it(text, order):
    read = times.parse(text, ZoneInfo("Europe/Paris"), order)
    assert read == datetime(2024, 3, 1, 13, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "order", "said"),
    [
        ("01/03/2024", None, "--date-order"),
        ("11/25/2024", "dmy", "does not fit"),
        ("March 2024", None, "lacks a day"),
        ("45111.75", None, "a number"),
        ("1700000000", None, "a number"),
        ("1700010100", None, "a number"),
        ("2019", None, "a number"),
        ("1701011200000", None, "a number"),
        ("2024-03-01+02:00", None, "or in an offset"),
        ("2024-03-01 10:00 CST", None, "not a time"),
    ],
)
def test_a_time_that_could_mean_two_moments_is_refused(text, order, said):
    with pytest.raises(ValueError, match=said):
        times.parse(text, UTC, order)


@pytest.mark.parametrize("text", ["1 Mar 24", "3/1/24", "3.1.24 14:30", "March 1, '24", "1-Mar-24"])
def test_the_century_of_a_two_digit_year_is_never_guessed(text):
    with pytest.raises(ValueError, match="1924 or in 2024: pass --century"):
        times.parse(text, UTC, "mdy")
    assert [times.parse(text, UTC, "mdy", each).year for each in (1900, 2000)] == [1924, 2024]
    assert times.parse("1 Mar 1969", UTC, None, 2000).year == 1969


@pytest.mark.parametrize(
    "table",
    [
        "Sender,Kind,Body\nAna,image,a cat\nBo,text,hello\nAna,text,hi\n",
        "Chat log\n\nSender;Kind;Body\nBo;text;hello\n",
        'Sender,Kind,Body\nAna,image,"one\ntext\ntwo"\n',
    ],
)
def test_no_row_is_taken_for_the_header(read, table):
    with pytest.raises(InvalidInputError, match="Sender, Kind, Body"):
        read("a.csv", table, extra_as_metadata=True)


def test_no_part_of_a_header_is_taken_for_a_row(read):
    [row], bad = read("a.csv", 'Text,"Event\nTime"\ntea,2024-03-01T00:00Z\n')
    assert (row["text"], row["event_time"].year, bad) == ("tea", 2024, {})


def test_the_fence_around_a_pasted_table_is_no_row(read):
    assert read("a.csv", "```csv\ntext,tags\ntea,a\n```\n") == read("a.csv", "text,tags\ntea,a\n")


def test_of_two_possible_headers_the_user_chooses(read):
    table = "Text,Details\ntext,tags\ntea,drinks\n"
    with pytest.raises(InvalidInputError, match="--header-line"):
        read("a.csv", table)
    assert [row["tags"] for row in read("a.csv", table, header_line=2)[0]] == [["drinks"]]


def test_names_are_trimmed_in_json_as_in_a_table_but_not_in_an_export(read):
    row = {"id": "1", "text": "x", "type": " note ", "tags": [" home ", " "]}
    table = "id,text,type,tags\n1,x, note , home ; \n"
    assert read("a.json", json.dumps(row)) == read("a.csv", table)
    row |= dict.fromkeys(["create_time", "update_time"], "2024-03-01T00:00Z")
    assert read("a.json", json.dumps(row))[0][0]["tags"] == [" home ", " "]


def test_an_export_that_fails_midway_leaves_the_old_file(tmp_path):
    def lines():
        yield "new\n"
        raise KeyboardInterrupt

    (path := tmp_path / "out.jsonl").write_text("old\n")
    with pytest.raises(KeyboardInterrupt):
        exporting.write(path, lines())
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [
        ("out.jsonl", "old\n")
    ]
