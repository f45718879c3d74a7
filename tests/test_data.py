"""Tables from every library and file mean the same, and cells match states by one rule."""

import gzip
import subprocess
import sys

import numpy as np
import pytest

import factorix as fx
from factorix.data import TableFile, encode, encode_cells, read_table
from factorix.learning.variables import model_over

pd = pytest.importorskip("pandas")
pa = pytest.importorskip("pyarrow")

NAMES = model_over({"word": ["None", "NA", "a rather long state"], "n": ["1", "01", "2"], "flag": [False, True]})._names
CELLS = {"word": ["NA", None, "a rather long state", "None"], "n": [2, 1, None, 1], "flag": [True, False, None, True]}
EXPECTED = [[1, -1, 2, 0], [2, 0, -1, 0], [1, 0, -1, 1]]


def codes(data, names=NAMES):
    encoded = encode(data, names)
    assert encoded.variables == list(range(len(names)))
    return [column.tolist() for column in encoded.columns]


def polars():
    return pytest.importorskip("polars")


FORMS = {
    "lists": lambda: CELLS,
    "records": lambda: [dict(zip(CELLS, row)) for row in zip(*CELLS.values())],
    "object array": lambda: np.array(list(CELLS.values()), dtype=object).T,
    "pandas": lambda: pd.DataFrame(CELLS)[["flag", "word", "n"]],
    "objects": lambda: pd.DataFrame(CELLS, dtype=object),
    "nullable": lambda: pd.DataFrame(CELLS).convert_dtypes(),
    "arrow-backed": lambda: pd.DataFrame(CELLS).convert_dtypes(dtype_backend="pyarrow"),
    "categories": lambda: pd.DataFrame(CELLS).astype("category"),
    "polars": lambda: polars().DataFrame(CELLS),
    "polars categories": lambda: polars().DataFrame(CELLS).cast({"word": polars().Categorical}).lazy(),
    "arrow": lambda: pa.table(CELLS),
    "arrow slices": lambda: pa.concat_tables([pa.table(CELLS)] * 3).slice(4, 4),
    "arrow chunks": lambda: pa.concat_tables([pa.table(CELLS).slice(0, 1), pa.table(CELLS).slice(1)]),
    "dictionary": lambda: pa.table({name: pa.array(cells).dictionary_encode() for name, cells in CELLS.items()}),
    "positions": lambda: np.array(EXPECTED).T,
    "float positions": lambda: np.where(np.array(EXPECTED) < 0, np.nan, EXPECTED).T,
    "masked": lambda: np.ma.masked_less(np.array(EXPECTED).T, 0),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_kind_of_table_gives_the_same_states(form):
    assert codes(FORMS[form]()) == EXPECTED


@pytest.mark.parametrize(
    ("states", "cells", "expected"),
    [
        (["0", "1", "01"], [1, 1.0, "1", "01", "1.0", " 0 "], [1, 1, 1, 2, 1, 0]),
        ([2, 0, 1], [0, "2", 1.0], [1, 0, 2]),
        ([2, 0, 1], np.array([0, 2, -1]), [1, 0, -1]),
        (["a", "b"], ["", "?", None, np.nan, pd.NA, "NaN"], [-1] * 6),
        (["?", "", "nan"], ["?", "", "nan", None, np.nan], [0, 1, 2, -1, -1]),
        (["TRUE", "FALSE"], [True, False, "TRUE"], [0, 1, 0]),
        (["<1.5", "1.5..3", ">=3"], [-9, 1.5, "2.5", 3, "<1.5"], [0, 1, 1, 2, 0]),
        (["ab", "abc"], np.array(["abc", "ab", ""]), [1, 0, -1]),
    ],
)
def test_a_cell_matches_the_state_that_equals_it_or_is_spelt_as_it_is(states, cells, expected):
    assert encode_cells(cells, states).tolist() == expected


@pytest.mark.parametrize("wrap", [list, np.array, pa.array, pd.Series])
def test_many_long_similar_texts_stay_apart(wrap):
    states = [f"{'x' * (k % 19)}{k}" for k in range(3000)]
    picked = np.random.default_rng(0).integers(3000, size=10_000)
    assert (encode_cells(wrap([states[k] for k in picked]), states) == picked).all()


@pytest.mark.parametrize("cell", ["001", "none", 3, 1.5, -1])
def test_any_other_cell_is_an_error_that_names_its_place_and_the_states(cell):
    with pytest.raises(fx.UnknownName, match=r"row 1, column 'n': .* is not a state.*'1', '01', '2'"):
        encode(pd.DataFrame({"n": ["1", cell]}, dtype=object), NAMES)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"wrod": ["NA"]}, "did you mean 'word'"),
        ({"word": ["NA"], "n": []}, "has 0 rows"),
        ({"word": "NA"}, "a cell for each row"),
        ({"word": [["NA"]]}, "column 'word'"),
        (np.zeros((2, 2), int), "each of the 3 variables"),
        (np.zeros(3), "a row for each case"),
        (pd.DataFrame([[1, 1]], columns=["n", "n"]), "two columns"),
        (7, "not int"),
    ],
)
def test_a_table_of_the_wrong_shape_is_refused(data, message):
    with pytest.raises(fx.InvalidInput, match=message):
        encode(data, NAMES)


CLEAN = "word,n,flag\nNA,2,True\n,1,False\na rather long state,?,\nNone,1,True\n"
FILES = {
    "clean.csv": CLEAN,
    "windows.csv": "\ufeff" + CLEAN.replace("\n", "\r\n") + "\r\n",
    "semicolons.csv": CLEAN.replace(",", ";"),
    "tabs.txt": CLEAN.replace(",", "\t"),
    "spaces.csv": CLEAN.replace(",", ", ").replace("\nNone", "\n  \n\nNone").rstrip(),
    "title.csv": "A survey\n\n" + CLEAN,
    "spreadsheet.csv": "A survey,,,\n,,,\n" + CLEAN.replace("\n", ",\n").replace("True", "TRUE"),
    "quoted.csv": CLEAN.replace("NA,2", '"NA", "2"'),
    "floats.csv": CLEAN.replace(",1,", ",1.0,"),
    "indexed.csv": "".join(f"{k or ''},{line}\n" for k, line in enumerate(CLEAN.splitlines())),
    "joined.csv": CLEAN.replace("\nNone", "\nword,n,flag\nNone"),
    "zipped.csv.gz": CLEAN,
    "weka.arff": "% a note\n@relation r\n@attribute word {None, NA, 'a rather long state'}\n@attribute n numeric\n"
    "@attribute 'flag' {False,True}\n@data\nNA,2,True\n% it's\n?,1,False\n'a rather long state',?,?\nNone,1,True\n",
    "libdai.tab": "2\t0\t1\n\n1\t1\t2\n0\t\t0\n\t2\t\n1\t0\t0\n",
}


@pytest.mark.parametrize("name", FILES)
def test_files_as_people_save_them_read_like_clean_ones(name, tmp_path):
    content = FILES[name].encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    assert codes(tmp_path / name) == EXPECTED


def test_parquet_keeps_its_types_and_drops_the_index(tmp_path):
    pd.DataFrame(CELLS, index=[9, 3, 5, 4]).convert_dtypes().to_parquet(tmp_path / "a.parquet")
    assert codes(tmp_path / "a.parquet") == EXPECTED
    assert fx.fit([], tmp_path / "a.parquet").model.states("flag") == [False, True]


def test_cells_of_a_file_stay_what_they_are(tmp_path):
    (tmp_path / "a.csv").write_text("a,b,c\nNone,01,1\nNA,1,\nTRUE,2,10\nNA,2,2\n")
    model = fx.fit([], tmp_path / "a.csv").model
    assert [model.states(name) for name in "abc"] == [["NA", "None", "TRUE"], ["01", "1", "2"], [1, 2, 10]]
    assert all(type(state) is int for state in model.states("c"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("town,n,ok\na,1,y\nb,2,n\na,2,y\nTotal,5,\n", "row 3 looks like totals"),
        ("town,n,ok\n,kg,\na,1,y\nb,2,n\na,2,y\n", "looks like units"),
        ("town;n\na;1\nb;1.000\na;2\n", "'1.000' may mark thousands or decimals"),
    ],
)
def test_what_a_spreadsheet_adds_is_not_taken_for_data(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(fx.FormatError, match=cause):
        read_table(tmp_path / "a.csv")


def test_points_for_thousands_and_a_state_called_total(tmp_path):
    (tmp_path / "a.csv").write_text("loss;n\nTotal;1\nPartial;1.000\nPartial;2.500,5\nTotal;\n")
    assert read_table(tmp_path / "a.csv", decimal=",")["n"].tolist()[:3] == ["1", "1000", "2500.5"]


def test_headings_of_groups_and_decimal_commas(tmp_path):
    (tmp_path / "a.csv").write_text("Person;;Trip;\nsex;age;to;fare\nf;1,5;x,y;7\nm;30;x,y;8,25\n")
    table = read_table(tmp_path / "a.csv", decimal=",")
    assert (table.numbers("fare").tolist(), table["to"][0]) == ([7, 8.25], "x,y")


@pytest.mark.parametrize("cells", [["male", "Male"], ["a b", "a\xa0b"], ["1", "2"] * 5 + ["Total"]])
def test_a_likely_slip_stays_a_state_but_warns(cells):
    with pytest.warns(UserWarning, match="column 'x': .*taken as"):
        assert set(fx.fit([], {"x": cells}).model.states("x")) == set(cells)


@pytest.mark.parametrize("twins", [("yes", "Yes"), ("a b", "a\xa0b"), ("no", "no.")])
def test_a_word_that_a_file_spells_two_ways_is_refused_unless_declared(twins, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("x,y\n" + "".join(f"{cell},u\n" for cell in twins * 3), encoding="utf-8")
    for learn in (lambda: fx.learn_structure(path), lambda: fx.NaiveBayes(target="x").fit(path)):
        with pytest.raises(fx.InvalidInput, match="column 'x' has both"):
            learn()
    assert fx.fit([], path, states={"x": twins}).model.cpd("x").values.tolist() == [0.5, 0.5]


def test_an_accent_is_the_same_however_it_is_stored(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n" + "caf\u00e9,u\ncafe\u0301,v\ntea,v\ntea,u\n" * 2, encoding="utf-8")
    assert fx.fit([], tmp_path / "a.csv").model.cpd("x").values.tolist() == [0.5, 0.5]


def test_rows_of_delimiters_change_no_structure_score_or_weighted_fit(tmp_path):
    (tmp_path / "clean.csv").write_text("a,b,w\n" + "x,u,1\ny,v,2\n" * 9)
    (tmp_path / "gappy.csv").write_text("a,b,w\n" + "x,u,1\ny,v,2\n,,\n" * 9)
    networks = [fx.learn_structure(tmp_path / name, weights="w") for name in ("clean.csv", "gappy.csv")]
    assert fx.dumps(networks[0], "bif") == fx.dumps(networks[1], "bif")
    scores = [fx.structure_score(networks[0], tmp_path / name) for name in ("clean.csv", "gappy.csv")]
    assert scores[0] == scores[1]
    assert fx.fit([], tmp_path / "gappy.csv", weights="w").model.cpd("a").values == pytest.approx([1 / 3, 2 / 3])


def test_genotypes_in_a_file_stay_apart(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n" + "AA,u\nAa,u\naa,u\n" * 2)
    with pytest.warns(UserWarning, match="look alike"):
        assert fx.learn_structure(tmp_path / "a.csv").states("x") == ["AA", "Aa", "aa"]


def test_rows_of_delimiters_change_no_fit(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\nx,u\n,\ny,u\nx,v\n,\n")
    fit = fx.fit([], tmp_path / "a.csv")
    assert (fit.method, fit.rows, fit.model.cpd("a").values.tolist()) == ("counting", 3, [2 / 3, 1 / 3])


def test_a_first_row_that_recurs_is_data(tmp_path):
    (tmp_path / "a.data").write_text("x,u\ny,u\nx,v\n")
    assert (read_table(tmp_path / "a.data").columns, len(read_table(tmp_path / "a.data"))) == ([0, 1], 3)
    assert read_table(tmp_path / "a.data", header=True).columns == ["x", "u"]


def test_a_blank_line_in_a_single_column_is_a_missing_cell(tmp_path):
    (tmp_path / "a.csv").write_text("word\nNA\n\na rather long state\n")
    assert encode(tmp_path / "a.csv", NAMES).columns[0].tolist() == [1, -1, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "empty"), (b"a,b\n1,2\n1,2\n1,2,3\n", "Row #4"), (b"a,b\n\xe9,1\n", "encoding"), (b"a,a,b\n1,2,3\n", "two")],
)
def test_a_broken_file_is_an_error_that_names_it(content, message, tmp_path):
    (tmp_path / "bad.csv").write_bytes(content)
    with pytest.raises(fx.InvalidInput, match=f"bad.csv: .*{message}"):
        read_table(tmp_path / "bad.csv")


def test_a_file_that_is_not_there_is_a_file_error(tmp_path):
    with pytest.raises(fx.FileError, match="none.csv"):
        read_table(tmp_path / "none.csv")


def test_an_error_in_a_later_chunk_has_its_row_in_the_whole_file(tmp_path):
    (tmp_path / "a.csv").write_text("word,n\n" + "None,1\n" * 30_000 + "None,7\n")
    file = TableFile(tmp_path / "a.csv", chunk_bytes=1)
    assert len(list(file.chunks())) > 2
    with pytest.raises(fx.UnknownName, match="a.csv: row 30000, column 'n'"):
        fx.fit(fx.fit([], CELLS).model, file, fixed=[])


def test_measurements_and_identifiers_are_refused_by_name():
    rows = {"id": [f"p{k}" for k in range(40)], "height": np.linspace(1, 2, 40), "dose": [0.5, 1.5] * 20}
    with pytest.raises(
        fx.InvalidInput, match=r"states: 'id' \(40 different texts\), 'height' \(40 different numbers\)\."
    ):
        fx.fit([], rows)
    assert len(fx.fit([], rows, max_states=40).model.states("id")) == 40


@pytest.mark.parametrize("suffix", ["bif", "xmlbif", "net"])
def test_a_model_remembers_its_bins_through_a_file(suffix, tmp_path):
    rows = {"x": np.arange(100) / 10 - 2, "y": np.arange(100.0)}
    model = fx.fit([("x", "y")], rows, bins={...: 4, "y": [25, 80.5]}).model
    assert model.states("x") == ["<0.5", "0.5..3", "3..5.5", ">=5.5"]
    fx.save(model, tmp_path / f"m.{suffix}")
    batch = fx.JunctionTree(fx.load(tmp_path / f"m.{suffix}")).infer_batch({"x": [-100.0, 0.5, 7.77]})
    np.testing.assert_allclose(batch.marginal("y"), [[1, 0, 0], [0, 1, 0], [0, 0.24, 0.76]])


def test_arrays_and_lists_need_no_other_library():
    code = "import sys, factorix as fx; fx.learn_structure({'a': [1, 2]})\n"
    code += "assert not {'pandas', 'pyarrow'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", code], check=True)
