"""Tables as people save them give the same examples as clean ones, or a message."""

import bz2
import gzip
import json
import lzma
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from abl.data import delimited
from abl.data.examples import ImageFormat
from abl.data.tables import read_table
from abl.kb.errors import AblError, DataError, DataWarning
from abl.kb.rules import Rules

pytestmark = pytest.mark.filterwarnings("error::abl.DataWarning")

NAN = np.nan
CLINIC = """
symbol(age, number).
symbol(colour, [red, '蓝色', none]).
symbol(dose, [1, 2, 2.5]).
default_target(lose).
0.5 :: target(win) :- age(A), A > 60.
0.5 :: target('平局') :- colour(red).
0.5 :: target(tie) :- dose(1).
0.5 :: target('Tie') :- dose(2).
note('Lose').
"""
BOARD = """
symbol(cell(I), [x, o]) :- between(1, 6, I).
0.5 :: target(win) :- cell(1, x).
"""
PAIR = """
symbol(left, [0, 1, 2]).
symbol(right, [0, 1, 2]).
0.5 :: target(Y) :- left(A), right(B), Y is A + B.
"""
CLEAN = "age,colour,dose,target\n61.5,red,1,win\n7,蓝色,2.5,平局\n,none,,\n"
VALUES = [[61.5, 0, 0], [7, 1, 2], [NAN, 2, NAN]]
TARGETS = ["win", "平局", None]


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    loaded = {}

    def load(text):
        if text not in loaded:
            path = tmp_path_factory.mktemp("rules") / "rules.pl"
            path.write_text(text, "utf-8")
            loaded[text] = Rules(path)
        return loaded[text]

    yield load
    for rules in loaded.values():
        rules.close()


@pytest.fixture
def folder(tmp_path):
    """Its name would be a pattern to a glob. Image n is a flat grey of 10 n."""
    folder = tmp_path / "it's [1] *"
    (folder / "图").mkdir(parents=True)
    for n in range(4):
        Image.new("L", (8, 8), 10 * n).save(folder / "图" / f"{n}.png")
    return folder


@pytest.fixture
def read(folder, load):
    def read(content, rules=CLINIC, name="data.csv", **options):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(folder / name, load(rules), **options)

    return read


def greys(examples):
    """[example, symbol]: the grey of each image, or -1."""
    pixels = examples.images.pixels(ImageFormat(4, 1))
    return np.where(examples.slots >= 0, pixels[examples.slots, 0, 0, 0].astype(int), -1).tolist()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("red", '"red"').replace(",", ", "),
        CLEAN.replace("61.5", "$61.50").replace("\n7", "\n$ 7"),
        CLEAN.replace("61.5", "61.5%").replace("\n7", "\n7 %"),
        CLEAN.replace(",", ";").replace("61.5", "61,50 €"),
        "note," + CLEAN.replace("\n", '\n5" nail,', 3),
        CLEAN.replace(",", ";"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        CLEAN.upper(),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("win\n", "win,,\n"),
        CLEAN.replace(",1,", ",1.0,").replace("2.5", "2.50").replace("\n7", "\n\uff17"),
        CLEAN.replace("\n,none,,", "\nNA,none,?,N/A"),
        "Trial 3; by age, and dose\n\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
        'id,target,x,x,dose,colour,age\n1,win,"a,\nb",,1,red,61.5\n2,平局,,,2.5,蓝色,7\n3,,,,,none,',
    ],
)
def test_ways_to_save_one_table(read, text):
    examples = read(text)
    assert_array_equal(examples.values, VALUES)
    assert examples.targets == TARGETS
    assert (examples.slots == -1).all() and examples.images is None


def test_json_lines_and_parquet(read, folder, load):
    frame = pl.read_csv(CLEAN.encode()).with_columns(extra=b"\xff", more=[1, 2])
    with (folder / "data.parquet").open("wb") as file:
        frame.with_columns(pl.col("age").fill_null(NAN)).write_parquet(file)
    lines = "\n\n".join(json.dumps(row) for row in frame.drop("extra").to_dicts())
    parquet = read_table(folder / "data.parquet", load(CLINIC))
    for examples, rows in [(parquet, [1, 2, 3]), (read(lines, name="data.jsonl"), [1, 3, 5])]:
        assert_array_equal(examples.values, VALUES)
        assert (examples.targets, examples.rows.tolist()) == (TARGETS, rows)


def assert_clean(examples):
    assert_array_equal(examples.values, VALUES)
    assert examples.targets == TARGETS


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_text(read, suffix, module):
    assert_clean(read(module.compress(CLEAN.encode("utf-16")), name=f"data.csv.{suffix}"))


def test_a_zipped_json_array(folder, load):
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.writestr("a.json", json.dumps(pl.read_csv(CLEAN.encode()).to_dicts(), indent=1))
        archive.writestr("__MACOSX/._a.json", "")
    assert_clean(read_table(folder / "a.zip", load(CLINIC)))
    with zipfile.ZipFile(folder / "a.zip", "a") as archive:
        archive.writestr("b.csv", CLEAN)
    with pytest.raises(DataError, match="holds 2 files"):
        read_table(folder / "a.zip", load(CLINIC))


def test_a_code_page_is_detected_however_late_and_can_be_overridden(read):
    rules = "symbol(town, [bern, 'Zürich', 'Łódź']). target(1)."
    table = "town,target\n" + "bern,1\n" * 50_000
    with pytest.warns(DataWarning, match="read as Windows-1252. If 'Zürich,1' looks wrong"):
        assert read(f"{table}Zürich,1".encode("cp1252"), rules).values[-1] == 1
    assert read(f"{table}Łódź,1".encode("cp1250"), rules, encoding="cp1250").values[-1] == 2
    with pytest.raises(DataError, match=r"not utf-8 text, at 'Z.*--encoding"):
        read(f"{table}Zürich,1".encode("cp1252"), rules, encoding="utf-8")
    with pytest.raises(DataError, match="no text encoding 'rot13'"):
        read(table, rules, encoding="rot13")


def test_a_workbook_is_read_as_it_is_shown(folder, load):
    book, path = openpyxl.Workbook(), folder / "data.xlsx"
    book.active.append(["Read me"])
    sheet = book.create_sheet("Trial")
    rows = [
        ["Title"],
        [],
        [None, "Age", "colour", "dose", "target"],
        [None, 0.615, "red", 1, "win"],
    ]
    for row in [*rows, [None, 7, "蓝色", 2.5, "平局"], [], [None, "#N/A", "none"]]:
        sheet.append(row)
    sheet["B4"].number_format = "0.0%"
    book.save(path)
    assert_clean(examples := read_table(path, load(CLINIC)))
    assert examples.rows.tolist() == [4, 5, 7]

    book.copy_worksheet(sheet)["B5"] = 1.2345678901e-12
    book.worksheets[2]["B4"] = None
    book.save(path)
    assert read_table(path, load(CLINIC), sheet="trial copy").values[1, 0] == 1.2345678901e-12
    with pytest.raises(DataError, match="'Trial', 'Trial Copy' all fit; choose one with --sheet"):
        read_table(path, load(CLINIC))
    book.worksheets[2]["E3"] = None  # Now it is the sheet to predict for.
    book.save(path)
    assert_clean(read_table(path, load(CLINIC)))
    with pytest.raises(DataError, match="all fit"):
        read_table(path, load(CLINIC), need_target=False)
    with pytest.raises(DataError, match="no sheet 'x'; its sheets are 'Sheet', 'Trial'"):
        read_table(path, load(CLINIC), sheet="x")


def test_frames(load):
    columns = pl.read_csv(CLEAN.encode()).to_dict(as_series=False)
    plain = pd.DataFrame(columns, index=[7, 7, 3])
    typed = [plain.convert_dtypes(), plain.astype({"colour": "category", "age": "float32"})]
    for frame in [columns, pl.DataFrame(columns), pl.LazyFrame(columns), plain, *typed]:
        assert_clean(examples := read_table(frame, load(CLINIC)))
        assert examples.rows.tolist() == [0, 1, 2]
    assert len(read_table(plain.reset_index(drop=True).reindex(range(4)), load(CLINIC))) == 4
    with pytest.raises(DataError, match="the frame, row 1, column age: 'x' is not"):
        read_table(plain.assign(age=[1, "x", 2]), load(CLINIC))
    with pytest.raises(DataError, match=r"a pandas or polars DataFrame .* not ndarray"):
        read_table(plain.to_numpy(), load(CLINIC))
    with pytest.raises(AblError, match=r"must be an abl\.Rules, not str"):
        read_table(plain, "rules.pl")


def test_the_target_and_the_group_may_have_any_name(read):
    table = "left,right,Sum?,Writer,target,group\n0,1,1,ann,x,a\n1,1,2,bo,x,a\n2,1,3,Ann,x,a\n"
    examples = read(table, PAIR, target="sum?", group="writer")
    assert (examples.targets, examples.unread) == (["1", "2", "3"], ["target", "group"])
    assert examples.groups[0] == examples.groups[2] != examples.groups[1]
    with pytest.raises(DataError, match="reads left as an input, so it cannot be the target"):
        read(table, PAIR, target="Left")
    with pytest.raises(DataError, match=r"no column for writr \(is it 'Writer'"):
        read(table, PAIR, group="writr")


def test_punctuation_in_a_header_counts_only_between_rivals(read):
    rules = "symbol(age_years, number). target(1)."
    assert read("Age (years),target\n7,1\n", rules).values.tolist() == [[7]]
    examples = read("Age (years),age years,target\n7,8,1\n", rules)
    assert (examples.values.tolist(), examples.unread) == ([[8]], ["Age (years)"])


def test_losses_and_percentages(read):
    rules = "symbol(a, number). 0.5 :: target(1) :- a(A), A > 0.25."
    table = 'a,target\n"($1,200.50)",1\n-$3,1\n$-4,1\n'
    assert read(table, rules).values.ravel().tolist() == [-1200.5, -3, -4]
    assert read("a,target\n0.2%,1\n3%,1\n4%,1\n", rules).values[0] == 0.2
    with pytest.raises(DataError, match=r"'70%' is read as 70, .* with 0\.25; write 25 there"):
        read("a,target\n" + "70%,1\n20%,1\n" * 6 + "0.5%,1\n", rules)


SALES = "symbol(a, number). target(1)."
FIVE = "name,a,target\nv,1,1\nw,2,1\nx,3,1\ny,4,1\nz,5,1\n"


@pytest.mark.parametrize(
    ("ending", "rows"),
    [
        ("Total,15,\n", "row 7"),
        ("TOTAL:,15,5\n", "row 7"),
        ("\nAverage,3.0,1\n", "row 8"),
        (",15,\n", "row 7"),
        ("North Total,15,5\nSum,99,\n", "rows 7, 8"),
    ],
)
def test_totals_are_named_and_left_out(read, ending, rows):
    with pytest.warns(DataWarning, match=f"{rows}: this adds up the rows above"):
        assert read(FIVE + ending, SALES).values.ravel().tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("ending", ["total,7,1", "Total Recall,2,", ",14,", "u,15,1", "sum,3,no"])
def test_an_example_is_not_taken_for_totals(read, ending):
    assert len(read(FIVE + ending, SALES)) == 6


def test_long_cells_and_block_ends_inside_quotes(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 200)
    rows = [f'"{n},\n\n""{n}""",{n},1' for n in range(400)]
    table = "\n".join(["note,a,target", f'"{"long, " * 30_000}",-1,', *rows])
    examples = read(table, SALES)
    assert examples.values.ravel().tolist() == list(range(-1, 400))
    assert examples.rows.tolist() == list(range(2, 403))
    with pytest.raises(DataError, match="row 403: this row has 2 cells"):
        read(table + "\nx,1\n", SALES)


def test_rows_are_numbered_as_in_a_spreadsheet(read):
    examples = read('Title\n\nleft,right,target,note\n0,1,1,"two\nlines"\n\n1,1,2,\n', PAIR)
    assert examples.rows.tolist() == [4, 6]


def test_targets_are_spelled_as_prolog_does(read):
    spellings = {
        "3.0": "3",
        "+03": "3",
        "-0.0": "0",
        "1e3": "1000",
        "9" * 5000: "9" * 5000,
        "1/3": "0.333333333333",
        "6/3": "2",
        "0.3333333333333333": "0.333333333333",
        "[1, 2.0]": "[1,2]",
        "['WIN', [0.50]]": "[win,[0.5]]",
        "pair(1, Win)": "pair(1,win)",
        "(1, 2)": "1,2",
        "1 - 2": "1-2",
        " WIN ": "win",
        "LOSE": "lose",
        "Lose": "Lose",
        "Tie": "Tie",
        "tie": "tie",
        "TRUE": "true",
        "None": "none",
        "Other": "other",
        "other": "other",
        "Paris": "Paris",
    }
    table = "age,colour,dose,target\n" + "".join(f'1,red,1,"{text}"\n' for text in spellings)
    assert read(table).targets == list(spellings.values())


def test_json_numbers_stay_exact(read):
    targets = [10**100 + 1, 3.0, [1, 2], True, "7", None]
    lines = "\n".join(json.dumps({"left": 0, "right": "1", "target": y}) for y in targets)
    examples = read(lines, PAIR, "data.jsonl")
    assert examples.targets == [str(10**100 + 1), "3", "[1,2]", "true", "7", None]


@pytest.mark.parametrize(
    ("separator", "texts", "numbers"),
    [
        (",", ["1.234", "-2e3", str(2**53)], [1.234, -2000, 2**53]),
        (",", ["$1,234", "$70"], [1234, 70]),
        (",", ["1,234.5", "1,234", "\u22121"], [1234.5, 1234, -1]),
        (";", ["1.234", "0.5"], [1.234, 0.5]),
        (";", ["1.234", "0,5", "1,234", "1 234,5"], [1234, 0.5, 1.234, 1234.5]),
    ],
)
def test_a_column_shows_which_mark_is_its_decimal_point(read, separator, texts, numbers):
    rows = [["age", "colour", "dose", "target"], *([f'"{n}"', "red", "1", "win"] for n in texts)]
    assert read("\n".join(map(separator.join, rows))).values[:, 0].tolist() == numbers


def test_values_that_look_empty_or_alike(read):
    rules = "symbol(a, ['NA', null, true, x, 'X', ab, 'Ab']). symbol('A', [1]). target(1)."
    examples = read("a,A,target\nNA,1,1\nNULL,,1\nTRUE,,1\nx,,1\nX,,1\nnan,,1\n", rules)
    assert_array_equal(examples.values[:, 0], [0, 1, 2, 3, 4, NAN])
    with pytest.raises(DataError, match="row 2, column a: 'AB' may mean Ab or ab"):
        read("a,A,target\nAB,1,1\n", rules)


def test_the_target_is_optional_for_prediction(read):
    assert read("left,right\n1,2\n", PAIR, need_target=False).targets == [None]


def test_images_values_and_true_readings(read):
    examples = read(
        "left,Left Label,right,target\n图/1.png,2,图\\2.png,3\n1,,./图/1.png,2\n,1,0,\n", PAIR
    )
    assert greys(examples) == [[10, 20], [-1, 10], [-1, -1]]
    assert_array_equal(examples.values, [[2, NAN], [1, NAN], [NAN, 0]])
    assert len(examples.images) == 2


def test_duplicates_and_named_groups_stay_together(read):
    rows = ["图/0.png,图/1.png,1,", "图/0.png,图/1.png,1,ann", "图/1.png,图/0.png,1,Ann"]
    rows += ["图/2.png,图/1.png,1,", "0,0,0,", "0,0,0,"]

    def first_of_each_group(header):
        groups = read("\n".join([header, *rows]), PAIR).groups.tolist()
        return [groups.index(group) for group in groups]

    assert first_of_each_group("left,right,target,note") == [0, 0, 2, 3, 4, 5]
    assert first_of_each_group("left,right,target,group") == [0, 0, 0, 3, 4, 5]


def test_a_symbol_may_be_called_group(read):
    examples = read("group,target\na,1\na,1\n", "symbol(group, [a]). target(1).")
    assert len(set(examples.groups)) == 2


def test_a_board_is_cut_row_by_row(read, folder):
    board = np.arange(6, dtype=np.uint8).reshape(2, 3).repeat(9, 0).repeat(7, 1)
    Image.fromarray(board).save(folder / "board.png")
    table = "cell,cell(2)_label,target\nboard.png,o,win\n,,win\n"
    examples = read(table, BOARD, grid=(2, 3))
    assert greys(examples) == [[0, 1, 2, 3, 4, 5], [-1] * 6]
    assert_array_equal(examples.values[0], [NAN, 1, NAN, NAN, NAN, NAN])
    with pytest.raises(DataError, match=r"no grid is given.*--grid 2x3"):
        read(table, BOARD)
    with pytest.raises(DataError, match="6 symbols, but a grid of 3x3 does not fit"):
        read(table, BOARD, grid=(3, 3))
    with pytest.raises(DataError, match=r"row 2.*head the column cell\(2\)_label"):
        read(table.replace("_label", ""), BOARD, grid=(2, 3))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no examples"),
        ("age,colour,dose,target\n\n", "no examples"),
        (CLEAN.replace("colour", "color"), r"no column for colour \(is it 'color'\?\)"),
        (CLEAN.replace("target", "y"), "no column for target. Its columns are 'age', "),
        ("age,colour,dose,Dose,target\n1,red,1,2,win", "'dose' and 'Dose' are duplicates"),
        (CLEAN + "$1,red,1,win\n€1,red,1,win\n", "row 6, column age: '€1' is in €, but"),
        (CLEAN + "70%,red,1,win\n0.7,red,1,win\n", "row 6, .* is among percentages"),
        (CLEAN + "1,red,win\n", "row 5: this row has 3 cells and the header has 4"),
        (CLEAN + "1,5,red,1,win\n", "row 5: this row has 5 cells"),
        (CLEAN + '1,"red,1,win\n1,red,1,win\n', "row 5: a double quote"),
        (CLEAN + "1,pink,1,win\n", r"row 5, column colour: 'pink' is not .*\(red, 蓝色, none\)"),
        (CLEAN + "1,图/9.png,1,win\n", "row 5, column colour: '图/9.png' is missing"),
        (CLEAN + "old,red,1,win\n", "row 5, column age: 'old' is not a finite number"),
        (CLEAN + "inf,red,1,win\n", "'inf' is not a finite number"),
        (CLEAN + f"{2**53 + 1},red,1,win\n", "row 5, column age: .* too large"),
        (CLEAN + "1,red,1,TIE\n", "row 5, column target: 'TIE' may mean Tie or tie"),
        (CLEAN + "1,red,1,1.23457E+20\n", "rounded by a spreadsheet"),
        (CLEAN + "1,red,1,(12)\n", "if it is negative, write -12"),
        ("age\tcolour\tdose\ttarget\n1\tred\t1\t1.234", "column target: '1.234' may mean"),
        (CLEAN + '1,red,1,"1,5"\n', r"write 1.5, or \(1,5\)"),
        ('age,colour,dose,target\n"1,234",red,1,win', "'1,234' may mean 1234 or 1.234"),
        ("age;colour;dose;target\n1.234;red;1;win", "'1.234' may mean 1234 or 1.234"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(DataError, match=r"data\.csv.*" + message):
        read(content)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"age": 1}\n{"age": ', "row 2: each line must be one JSON object"),
        ("a.jsonl", "[1]", "row 1: each line must be one JSON object"),
        ("a.jsonl", '{"age": 1, "age": 2}', "'age' is there twice"),
        ("a.jsonl", "", "no examples"),
        ("a.jsonl", r'{"age": "\ud800"}', "cannot be read as a table"),
        ("a.parquet", CLEAN, "cannot be read as a table"),
        ("a.xlsx", "PK", "cannot be read as an Excel workbook"),
        ("a.xls", "", "save this as CSV, .xlsx"),
        ("a.csv.gz", CLEAN, "Not a gzipped file"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-12], "cannot be read as a table"),
        ("a.zip", CLEAN, "cannot be read as a table"),
        ("a.json", '[{"age": 1}, 2]', "row 2: each item must be a JSON object"),
        ("a.json", '[{"age": 1},\n', "not a JSON array of objects .*line 2"),
        ("a.json", '{\n"age": [1]}', "or the whole file an array of them"),
    ],
)
def test_faults_in_other_formats(read, name, content, message):
    with pytest.raises(DataError, match=message):
        read(content, name=name)


def test_a_missing_table(load):
    with pytest.raises(DataError, match=r"nowhere\.csv: No such file"):
        read_table(Path("nowhere.csv"), load(PAIR))


def test_a_broken_image_is_traced_to_its_cell(read, folder):
    (folder / "bad.png").write_text("not an image")
    examples = read("left,right,target\n0,图/0.png,0\n0,,0\n1,bad.png,1\n", PAIR)
    with pytest.raises(DataError, match=r"data\.csv, row 4, column right: .*bad\.png is not a PNG"):
        examples.images.format(28)


def test_tables_need_no_torch():
    code = "import sys, abl.data.tables; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
