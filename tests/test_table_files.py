"""Files as people save them: no row is dropped, missing means missing, and nothing is misread silently."""

import csv
import itertools
import json

import numpy as np
import pytest
from click.testing import CliRunner

import factorix as fx
from factorix.cli import main

pd = pytest.importorskip("pandas")
pytest.importorskip("pyarrow")


@pytest.fixture
def saved(tmp_path):
    def save(text, name="rows.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


def cells(table):
    return {name: table[name].tolist() for name in table.columns}


def command(*words):
    result = CliRunner().invoke(main, list(map(str, words)))
    assert result.exit_code == 0, result.output
    return result.stdout


UNNAMED = fx.FactorGraph([fx.Factor([fx.Var(0, 2), fx.Var(1, 2)], [[1, 6], [2, 1]])])


def test_our_own_samples_lose_no_row(tmp_path):
    fx.save(UNNAMED, model := tmp_path / "m.fg")
    command("sample", model, "-n", 200, "-o", rows := tmp_path / "rows.csv")
    assert json.loads(command("fit", model, rows, "--json"))["rows"] == 200
    fx.sample(UNNAMED, 200, seed=0).to_csv(rows)
    assert (len(fx.read_table(rows)), fx.read_table(rows).columns) == (200, ["0", "1"])


def test_names_and_states_of_any_type_come_back_from_csv(tmp_path):
    frame = pd.DataFrame({("a", 0): [(1, 2), (3, 4)] * 5, 7: [0.5, 1.0] * 5, " b": ["NA", " x "] * 5})
    model = fx.fit([], frame).model
    fx.sample(model, 30, seed=0).to_csv(tmp_path / "rows.csv", index=False)
    assert fx.fit(model, tmp_path / "rows.csv").method == "counting"


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("0,1\n" + "0,1\n0,0\n1,1\n" * 3, 9),
        ("0,1\n" + "0,1\n0,1\n1,0\n" * 3, 9),
        ("a,b\n" + "a,b\na,x\ny,b\n" * 3, 9),
        ("a,b\n" + "a,x\ny,x\na,b\ny,x\n", 3),
        ("a,b\n1,2\na,b\n2,1\n", 2),
    ],
)
def test_a_row_that_equals_the_header_is_a_case_if_its_cells_are_values(saved, text, rows):
    assert len(fx.read_table(saved(text), header=True)) == rows


@pytest.mark.parametrize(("last", "rows"), [("a,b\n", 40_001), ("a,x\ny,b\n", 40_003)])
def test_the_whole_file_decides_that_and_not_one_chunk(saved, last, rows):
    file = fx.TableFile(saved("a,b\nu,v\na,b\n" + "u,v\n" * 40_000 + last), header=True, chunk_bytes=1)
    assert sum(map(len, file.chunks())) == len(file.read()) == rows + (rows > 40_001)


@pytest.mark.parametrize(
    "text",
    [
        "1,2,3\n" + "1,3,2\n2,2,1\n3,1,3\n" * 9,
        "0,1\n" + "0,0\n1,1\n" * 9,
        "63,145,233\n67,160,286\n37,130,250\n",
        "smoker,sex\n" + "smoker,m\nnever,f\n" * 9,
    ],
)
def test_a_first_row_that_could_be_either_is_refused(saved, text):
    with pytest.raises(fx.FormatError, match="header or a case.*--no-header"):
        fx.read_table(saved(text))
    assert len(fx.read_table(saved(text), header=False)) == len(fx.read_table(saved(text), header=True)) + 1


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ('"1","2","3"\n' + "1,3,2\n2,2,1\n3,1,3\n", ["1", "2", "3"]),
        ("town,2019,2020\na,5,7\nb,6,8\n", ["town", "2019", "2020"]),
        ("x,u\ny,v\n" * 9, [0, 1]),
        ("1,0\n0,1\n1,1\n0,0\n", [0, 1]),
        ("a,b\n" + ("x,u\ny,v\n" * 9 + "a,b\n") * 3, ["a", "b"]),
        ("a,b\n1,x,\n2,y,\n", ["a", "b"]),
    ],
)
def test_a_first_row_that_can_be_only_one_is_read_so(saved, text, columns):
    assert fx.fit([], saved(text)).model.names == columns


@pytest.mark.parametrize("marker", ["NA", "N/A", "#N/A", "NULL", ".", "*", "n/a", "null"])
def test_the_usual_markers_are_missing_among_numbers(saved, marker):
    column = ["1", "2", marker, "2"]
    for data in (saved("n,k\n" + "".join(f"{cell},u\n" for cell in column)), {"n": column}):
        model = fx.fit([], data).model
        assert model.cpd("n").values == pytest.approx([1 / 3, 2 / 3], abs=1e-3)
        assert np.exp(fx.JunctionTree(model).infer_batch(data).log_z[2]) == pytest.approx(1)


def test_a_marker_is_missing_in_the_whole_file_unless_it_is_declared_a_state(saved):
    path = saved("n,region\n" + "1,NA\n2,EU\n" * 10_000 + "NA,EU\n")
    for chunk_bytes in (1, 10**4, 10**7):
        with pytest.warns(UserWarning, match="'NA' is missing.*'region'"):
            assert fx.fit([], fx.TableFile(path, chunk_bytes=chunk_bytes)).model.states("region") == ["EU"]
    model = fx.fit([], path, missing={"region": []}).model
    assert (model.states("n"), model.states("region")) == ([1, 2], ["EU", "NA"])
    assert fx.fit(model, path).model.cpd("region").values == pytest.approx([0.5, 0.5], abs=1e-3)
    assert fx.fit([], saved("n,region\n1,NA\n2,EU\n")).model.states("region") == ["EU", "NA"]


def test_r_s_bare_na_is_missing_and_its_quoted_one_is_a_state(saved):
    path = saved('"","region","ok"\n"1","NA",TRUE\n"2",NA,NA\n"3","EU",FALSE\n')
    assert cells(fx.read_table(path)) == {"region": ["NA", None, "EU"], "ok": ["TRUE", None, "FALSE"]}
    assert fx.read_table(path, missing=[])["ok"][1] == "NA"
    assert fx.read_table(saved('region,town\nNA,"Paris, TX"\nEU,"Bath, UK"\n'))["region"][0] == "NA"


def test_declared_markers_replace_the_usual_ones(saved):
    path = saved("age,job\n20,none\n-999.0,cook\n40,NA\n")
    assert cells(fx.read_table(path, missing=[-999, "none"])) == {
        "age": ["20", None, "40"],
        "job": [None, "cook", "NA"],
    }
    for data in (path, pd.read_csv(path)):
        model = fx.fit([], data, bins={"age": [30]}, missing=-999).model
        assert model.cpd("age").values == pytest.approx([0.5, 0.5])
    read = json.loads(command("learn", path, "--missing", "-999", "--missing", "job=none,NA", "--json"))
    assert read["missing"] == {"age": 1, "job": 2}
    with pytest.raises(fx.UnknownName, match="did you mean 'age'"):
        fx.read_table(path, missing={"agee": ["x"]})


@pytest.mark.parametrize(
    "text",
    [
        "# By day, in May\n# Knots\nsky,wind\nsunny day,10\nrain,5\n",
        "sky        wind\n---------  ----\nsunny day    10\nrain          5\n",
        "sky       wind\nsunny day   10\nrain         5\n",
        'Two days in May\n\n sky  wind\n "sunny day"  10\n rain   5\n',
        '"sky" "wind"\n"1" "sunny day" 10\n"2" "rain" 5\n',
        '"sky","wind"\n"mon","sunny day",10\n"tue","rain",5\n',
        "         sky  wind\n0  sunny day    10\n1       rain     5\n",
    ],
)
@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
def test_aligned_text_and_names_of_rows(saved, text, name):
    assert cells(fx.read_table(saved(text, name))) == {"sky": ["sunny day", "rain"], "wind": ["10", "5"]}


def test_a_title_as_wide_as_the_table_is_not_taken_for_its_header(saved):
    table = "sex,age\n" + "f,1\nm,2\n" * 5
    assert fx.read_table(saved("Survey, spring\n\n" + table)).columns == ["sex", "age"]
    with pytest.raises(fx.FormatError, match="could be the header"):
        fx.read_table(saved("Survey, spring\n" + table))


def test_a_header_that_lacks_a_name_is_not_taken_for_a_title(saved):
    with pytest.raises(fx.FormatError, match="Expected 2 columns"):
        fx.read_table(saved("a,b\n1,2,3\n1,5,6\n"))


def test_a_bad_byte_far_down_a_file_is_named(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"a,b\n" + (b"x" * 100 + b",1\n") * 12_000 + b"caf\xe9,2\n")
    with pytest.raises(fx.FormatError, match="column 'a' has b'caf.*encoding"):
        fx.read_table(tmp_path / "a.csv")
    assert fx.read_table(tmp_path / "a.csv", encoding="latin-1")["a"][-1] == "caf\u00e9"


def test_a_workbook_reads_like_text(tmp_path):
    pytest.importorskip("python_calamine")
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [["A survey"], [], ["code", "n", "ok"], ["01", 1, True], ["02", 2.5, None], ["01", "#N/A", False]]:
        book.active.append(row)
    book.create_sheet("notes")
    book.save(path := tmp_path / "a.xlsx")
    table = fx.read_table(path)
    assert (table["code"].tolist(), table["n"].tolist()[:2]) == (["01", "02", "01"], ["1", "2.5"])
    assert fx.fit([], path).model.states("n") == ["1", "2.5"]
    book["notes"].append(["x"])
    book.save(path)
    with pytest.raises(fx.FormatError, match="choose one"):
        fx.read_table(path)
    assert len(fx.read_table(path, sheet="Sheet")) == 3
    path.write_bytes(b"not a workbook")
    with pytest.raises(fx.FormatError, match="a.xlsx"):
        fx.read_table(path)


def test_decimal_commas_are_binned_unless_they_might_mark_thousands(saved):
    rows = "".join(f"{k},{k % 7}25;{k % 2}\n" for k in range(30))
    model = fx.learn_structure(saved("x;y\n" + rows + "NA;1\n"), bins=2)
    assert (model.states("x"), model.cpd("x").values.round(1).tolist()) == (["<15", ">=15"], [0.5, 0.5])
    with pytest.raises(fx.InvalidInput, match="--decimal"):
        fx.learn_structure(saved("x;y\n1,000;a\n2,500;b\n"), bins={"x": 2})


PUBLIC = [("penguins.csv", [], 344, 19), ("titanic-train.csv", ["PassengerId", "Name", "Ticket", "Cabin"], 891, 179)]


@pytest.mark.parametrize(("name", "drop", "rows", "gaps"), PUBLIC)
def test_learn_says_what_it_read_from_a_public_table(shared, name, drop, rows, gaps):
    printed = command("learn", shared / "data/tables" / name, "--bins", 4, *(f"--drop={column}" for column in drop))
    assert f"Read {rows} rows of 8 columns, with {gaps} missing cells" in printed
    assert "female, male\n" in printed
    assert printed.count(">=") == (4 if rows == 344 else 2)


@pytest.mark.parametrize("name", ["penguins.csv", "titanic-train.csv"])
@pytest.mark.filterwarnings("ignore:.*missing among numbers")
def test_other_separators_line_ends_and_titles_change_nothing(shared, tmp_path, name):
    with open(shared / "data/tables" / name, newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file))[:100]
    titles = ["", "A table\n\n", "Data, 1912; by class, sex, age, fare, port\nSource: a | b, c\n", "sep=;\n"]
    expected = None
    for k, (delimiter, title) in enumerate(itertools.product(",;\t| ", titles)):
        end = ["\n", "\r\n", "\r"][k % 3]
        with open(path := tmp_path / name, "w", newline="", encoding="utf-8") as file:
            file.write(title.replace("\n", end))
            csv.writer(file, delimiter=delimiter, lineterminator=end).writerows(rows)
        found = cells(fx.read_table(path))
        assert found == (expected := expected or found), (delimiter, title, end)
    assert list(expected) == rows[0]
