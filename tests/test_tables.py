"""Tables as people save them: each gives the clean result, or an error that says what to do."""

import gzip
import io
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bcgplvm.cli.dialects import Format
from bcgplvm.cli.reading import read_table
from bcgplvm.cli.roles import Roles
from bcgplvm.cli.writing import write_text

# A row or column that is set aside gives a warning, so a test that expects none shows none was.
pytestmark = pytest.mark.filterwarnings("error")

CLEAN = "a,b,c\n1.5,-2,30\n0.25,4,1e3\n7,8.125,9\n"
BODY = CLEAN.removeprefix("a,b,c\n")
VALUES = [[1.5, -2, 30], [0.25, 4, 1000], [7, 8.125, 9]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, roles=None, name="table.csv", **form):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, Format(**form), roles)

    return read


SPELLINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": "  a     b  c \n1.5  -2   30\n \n 0.25\t4 1e3 \n7 8.125 9\n",
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "quoted decimal commas": 'a,b,c\n"1,5",-2,30\n"0,25",4,1e3\n7,"8,125",9\n',
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows": CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "no last line end": CLEAN.strip(),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": "a,b,c\n" + BODY.replace("\n", ",\n"),
    "a trailing separator on the header": "a,b,c,\n" + BODY,
    "a trailing separator on one row": CLEAN.replace("30", "30,"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.split()),
    "savetxt": "# " + CLEAN,
    "savetxt with spaces": "# " + CLEAN.replace(",", " "),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_give_the_clean_result(read, spelling):
    table = read(SPELLINGS[spelling])
    assert table.values.tolist() == VALUES
    assert table.names == ["a", "b", "c"]
    assert table.carried.shape == (3, 0)


def test_gzip(read):
    packed = gzip.compress(CLEAN.encode())
    assert read(packed, name="table.csv.gz").values.tolist() == VALUES
    with pytest.raises(ValueError, match="ended before"):
        read(packed[:-12], name="table.csv.gz")


@pytest.mark.parametrize(
    "title",
    ["Results\n", "Results,,\n,,\n", "Results, March\n\n", "Rows:,3,\n", "sep=,\n", "A, b, c, d\n"],
)
def test_a_title_is_skipped_aloud(read, title):
    with pytest.warns(UserWarning, match="skipped a title"):
        table = read(title + CLEAN)
    assert (table.names, table.values.tolist()) == (["a", "b", "c"], VALUES)


def test_empty_rows_are_skipped_aloud(read):
    with pytest.warns(UserWarning, match="2 empty rows, the first on line 3"):
        assert read(CLEAN.replace("30\n", "30\n,,\n") + ",,\n").values.tolist() == VALUES


@pytest.mark.parametrize(
    "last",
    [",8.75,10.125,1039", "Total,8.75,10.1,1040", "TOTAL:,,,1039", "Mean,2.917,3.375,346.3"],
)
def test_a_total_is_left_out_aloud(read, last):
    text = "".join(f"{name},{line}\n" for name, line in zip("nxyz", CLEAN.split(), strict=True))
    with pytest.warns(UserWarning, match="left out the last row"):
        table = read(text + last, Roles(carry=["n"]))
    assert (table.values.tolist(), table.carried.n.tolist()) == (VALUES, list("xyz"))


@pytest.mark.parametrize("last", ["8.75,1,1039", "8.75,,", "0,0,0"])
def test_a_row_that_is_partly_a_sum_by_chance_is_kept(read, last):
    assert len(read(CLEAN + last).values) == 4


@pytest.mark.parametrize(
    ("header", "units"),
    [("n,a,b,c", "-,-,-,-"), ("n,a,b,c", ",mm,-,-"), ("n,a,b,c", ",,,1/s"), (",a,b,c", "-,g,m,s")],
)
def test_a_row_of_units_is_skipped_aloud(read, header, units):
    text = f"{header}\n{units}\n" + "".join(f"x,{line}\n" for line in BODY.split())
    with pytest.warns(UserWarning, match="skipped line 2, taken for units"):
        table = read(text, Roles(carry=["1"]))
    assert (table.names, table.values.tolist()) == (["a", "b", "c"], VALUES)


@pytest.mark.parametrize("header", ["id,a,b,c,note\n", ""])
@pytest.mark.parametrize("sep", ",;\t")
@pytest.mark.parametrize("note", ["seen 23 May 2012 in ward 4 bed 8", "at 1 2 3 4 and so on"])
def test_numbers_in_notes_do_not_choose_the_separator(read, header, sep, note):
    text = header + "".join(f"x,{line},{note}\n" for line in BODY.split())
    assert read(text.replace(",", sep), Roles(carry=["1", "5"])).values.tolist() == VALUES


def test_lists_in_notes_do_not_choose_the_separator(read):
    text = "a,b,c,note\n" + BODY.replace("\n", ",1;2;3;4;5;6;7\n")
    assert read(text, Roles(carry=["note"])).values.tolist() == VALUES


def test_a_code_for_missing_is_matched_as_a_number(read):
    table = read("a;b\n-99,90;1,5\n2,5;-99,9\n", na=("-99,9",))
    np.testing.assert_array_equal(table.values, [[np.nan, 1.5], [2.5, np.nan]])


@pytest.mark.parametrize("cell", ["1.5", "0.500", "1234.567", "1.2345", "1_000"])
def test_thousands_come_in_threes(read, cell):
    with pytest.raises(ValueError, match=f"line 3, column 'a': '{cell}'"):
        read(f"a;b\n1.500;2\n{cell};4\n", thousands=".")


@pytest.mark.parametrize("closing", ['"', ""])
@pytest.mark.parametrize("line", ["{}\t1\t2", "1\t2\t{}"])
def test_a_stray_quote_is_named(read, line, closing):
    notes = ["a", '"b', "c", f"d{closing}", "e"]
    header = line.replace("1", "x").replace("2", "y").format("note")
    with pytest.raises(ValueError, match="line 3 "):
        read("\n".join([header, *map(line.format, notes)]), Roles(carry=["note"]))


def test_line_breaks_in_quotes(read):
    table = read('"a\n(mm)",b,c,n\n' + BODY.replace("\n", ',"one,\ntwo"\n'), Roles(carry=["n"]))
    assert (table.names, table.values.tolist()) == (["a (mm)", "b", "c"], VALUES)
    assert set(table.carried.n) == {"one,\ntwo"}


def test_long_fractions_are_exact(read):
    assert read("a,b\n0.000000000000000012345,1\n2,3\n").values[0, 0] == 1.2345e-17


@pytest.mark.parametrize("text", [BODY, GERMAN.removeprefix("a;b;c\n"), BODY.replace(",", " ")])
def test_no_header(read, text):
    table = read(text)
    assert (table.values.tolist(), table.named) == (VALUES, False)


def test_no_header_and_a_label(read):
    table = read("1.5,2,x\n3,4,y\n", Roles(carry=["3"]))
    assert table.values.tolist() == [[1.5, 2], [3, 4]]
    assert table.carried.to_dict("list") == {"column_3": ["x", "y"]}


@pytest.mark.parametrize("index", [True, False])
def test_the_column_numbers_that_pandas_writes_are_a_header(read, index):
    table = read(pd.DataFrame(VALUES).to_csv(index=index))
    assert (table.names, table.values.tolist()) == (["0", "1", "2"], VALUES)


@pytest.mark.parametrize("first", ["400,410,420", "x,2019,2021", ",3,1"])
def test_a_doubtful_first_line_is_asked_about(read, first):
    with pytest.raises(ValueError, match=r"line 1 .* --header or --no-header"):
        read(f"{first}\n{BODY}")
    assert len(read(f"{first}\n{BODY}", header=True).values) == 3
    assert len(read(f"{first}\n{BODY}", header=False, na=("x",)).values) == 4


@pytest.mark.parametrize(
    "text",
    [
        ",a,b\n5,1.5,2\n9,3,4\n",
        '"","a","b"\n"5",1.5,2\n"9",3,4\n',
        '"a" "b"\n"5" 1.5 2\n"9" 3 4\n',
        "a\tb\n5\t1.5\t2\n9\t3\t4\n",
    ],
    ids=["pandas", "write.csv", "write.table", "write.table with tabs"],
)
def test_a_saved_index_is_carried(read, text):
    table = read(text)
    assert (table.names, table.values.tolist()) == (["a", "b"], [[1.5, 2], [3, 4]])
    assert table.carried.to_dict("list") == {"": ["5", "9"]}


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("code", [f"{7 * i:03}" for i in range(12)]),
        ("frame", [str(i + 1) for i in range(12)]),
        ("patient_id", [str(i * i) for i in range(12)]),
        ("PatientID", [str(i * i) for i in range(12)]),
        ("label", ["1.0", "0.0"] * 6),
        ("country", ["NA", "FR", ""] * 4),
        ("day", ["01.02.2024"] * 12),
        ("flag", ["True", "False"] * 6),
    ],
)
def test_what_is_not_a_measurement_is_carried_unchanged(read, name, cells):
    text = f"acid,{name}\n" + "".join(f"{i % 5},{cell}\n" for i, cell in enumerate(cells))
    with pytest.warns(UserWarning, match=f"not fitted: '{name}'"):
        guessed = read(text)
    for table in (guessed, read(text, Roles(carry=[name]))):
        assert (table.names, table.carried[name].tolist()) == (["acid"], cells)


def test_a_guess_can_be_overruled(read):
    assert read("id,x\n1,2\n5,3\n", Roles(keep=["id"])).names == ["id", "x"]


@pytest.mark.parametrize("word", ["", "NA", "NaN", "#N/A", "null"])
def test_missing_cells(read, word):
    table = read(CLEAN.replace("1.5", word).replace("1e3", word))
    assert np.argwhere(np.isnan(table.values)).tolist() == [[0, 0], [1, 2]]


@pytest.mark.parametrize(
    ("text", "message", "cure"),
    [
        ("a;b\n1,500;2\n3;4\n", "--decimal ',' or --thousands ','", {"thousands": ","}),
        ("a;b\n1.500;2\n3;4\n", "--decimal '.' or --thousands '.'", {"thousands": "."}),
        ("a;b\n1500,000;2,0\n3.0;4\n", "line 3, column 'a'.*--decimal", None),
        ("a;b\n1.500;2,0\n3;4\n", "line 2, column 'a'.*--thousands", {"thousands": "."}),
        ('a,b\n"1,500.0",2\n3,4\n', "'1,500.0'.*--thousands", {"thousands": ","}),
        ("a,b\n1500,2\nkg,m\n3,4\n", "'kg'.*--drop-lines 3", {"drop_lines": frozenset([3])}),
        ("a,b\n1500,2\n3,4\nThe end\n", "line 4 has 1 .*not 2", {"drop_lines": frozenset([4])}),
        ("a,b\n1500,2\n1,2,3\n3,4\n", "line 3 has 3 .*not 2", {"drop_lines": frozenset([3])}),
        ("a,b\n1,2,3,4\n1500,2\n3,4\n", "line 2 has 4 .*not 2", {"drop_lines": frozenset([2])}),
        ("a,b\n1500,2\n\nNA,NA\n3,4\n", "line 4 has only missing", {"drop_lines": frozenset([4])}),
        ("Results\n1500,2\n3,4\n", "--drop-lines 1", {"drop_lines": frozenset([1])}),
        ("é,b\n1500,2\n3,4\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
        ("é,b\n1500,2\n3,4\n".encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
        ("a,b\n1,2\n3,inf\n", "line 3, column 'b': 'inf'", None),
        ("a,b\n1,2%\n3,4%\n", "line 2, column 'b': '2%'", None),
        ("a,a\n1,2\n3,4\n", "more than one column is called 'a'", None),
        ("a,b\n1.5,2,3\n2.5,4,5\n", "2 names for 3 columns", None),
        ("a,b\n", "no rows of numbers", None),
        ("", "no rows of numbers", None),
    ],
)
def test_faults_name_the_cause_and_the_cure_works(read, text, message, cure):
    with pytest.raises(ValueError, match=f"table.csv: .*{message}"):
        read(text)
    if cure:
        assert read(text, **cure).values.tolist() == [[1500, 2], [3, 4]]


def test_a_stray_word_can_be_called_missing(read):
    text = CLEAN.replace("4", "n.d.")
    with pytest.raises(ValueError, match=r"line 3, column 'b'.*--na='n\.d\.'.*--id 'b'"):
        read(text)
    assert np.isnan(read(text, na=("n.d.", "-2")).values[:, 1]).tolist() == [True, True, False]
    assert read(text, Roles(carry=["b"])).carried["b"].tolist() == ["-2", "n.d.", "8.125"]


@pytest.mark.parametrize("fault", ["1.5,2", "1.5,2,3,4", "1.5,x,3"])
def test_a_fault_far_down_is_found(read, fault):
    with pytest.raises(ValueError, match="line 30002"):
        read("a,b,c\n" + BODY * 10_000 + fault)


def test_columns_are_matched_by_name(read):
    table = read(CLEAN, Roles(features=["c", "a"]))
    assert table.values.tolist() == [[c, a] for a, _, c in VALUES]
    assert table.carried.to_dict("list") == {"b": ["-2", "4", "8.125"]}
    with pytest.raises(ValueError, match="needs 'd', but the columns are 'a', 'b', 'c'"):
        read(CLEAN, Roles(features=["a", "d"]))


def test_reading_needs_little_more_memory_than_the_result(tmp_path):
    path = tmp_path / "long.csv"
    path.write_text(",".join("abcdefghij") + "\n" + "1.5,2,3,4,5,6,7,8,9,0\n" * 150_000)
    tracemalloc.start()
    values = read_table(path).values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert values.shape == (150_000, 10)
    assert peak < 2 * values.nbytes


def as_npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def test_npy_is_mapped(read):
    table = read(as_npy(np.array(VALUES)), name="table.npy")
    assert isinstance(table.values, np.memmap)
    assert table.values.tolist() == VALUES


def test_npy_can_hold_a_label(read):
    table = read(as_npy(np.array([[1, 2, 7], [3, 4, 8]])), Roles(carry=["3"]), "table.npy")
    assert table.values.tolist() == [[1, 2], [3, 4]]
    assert table.carried["column_3"].tolist() == ["7", "8"]


@pytest.mark.parametrize(
    "content",
    [
        as_npy(np.array([[{}]])),
        pickle.dumps(VALUES),
        as_npy(np.ones((9, 9)))[:-8],
        as_npy(np.ones(3)),
        as_npy(np.array([["a"]])),
        b"",
    ],
    ids=["objects", "pickle", "cut", "flat", "text", "empty"],
)
def test_bad_npy(read, content):
    with pytest.raises(ValueError, match=r"table\.npy: .* of numbers"):
        read(content, name="table.npy")


def test_formulas_are_written_as_text():
    carried = pd.DataFrame({"=name": ["=1+1", "@a", "-2+3", "-1", "007"]})
    write_text(carried.assign(**{"+x": -0.5}), file := io.StringIO())
    header, *rows = file.getvalue().split()
    assert header == "'=name,'+x"
    assert rows == [f"{cell},-0.5" for cell in ["'=1+1", "'@a", "'-2+3", "-1", "007"]]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.text('aé0=-+",;\t\n', max_size=6),
            *[st.floats(-1e30, 1e30, allow_subnormal=False)] * 2,
        ),
        min_size=1,
        max_size=3,
    ),
    st.sampled_from(",\t"),
)
def test_what_is_written_is_read_back(tmp_path_factory, rows, sep):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    frame = pd.DataFrame(rows, columns=["name", "x", "y"])
    with path.open("wb") as file:
        write_text(frame, file, sep)
    table = read_table(path, roles=Roles(carry=["name"]))
    np.testing.assert_array_equal(table.values, frame[["x", "y"]])
    assert table.carried["name"].tolist() == frame["name"].tolist()
