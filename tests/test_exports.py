"""Tables as hospitals export them: statistical packages, Parquet, workbooks, and gaps."""

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

import unmean
from unmean.data import load_table
from unmean.options import TableOptions

PLAIN = pd.DataFrame({"age": [31.0, 45, 52, 28, 60, 39], "bmi": [21.3, 30.1, 25.7, 19.9, 27.2, 24]})
SMOKES = ["yes", "no", "no", "yes", "no", "no"]


def read(data, **options):
    return load_table(data, TableOptions(**options))


def assert_plain(table):
    assert table.features == ("age", "bmi") and table.values.tolist() == PLAIN.values.tolist()


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.sav", pyreadstat.write_sav),
        ("T.DTA", pyreadstat.write_dta),
        ("t.xpt", pyreadstat.write_xport),
    ],
)
def test_a_statistical_packages_file_gives_its_numbers(tmp_path, name, write):
    write(PLAIN.assign(smokes=SMOKES), tmp_path / name)
    assert_plain(read(tmp_path / name))
    (tmp_path / name).write_text("age,bmi\n1,2\n")
    with pytest.raises(unmean.InputError, match="cannot be read as a S"):
        read(tmp_path / name)


def test_statas_floats_keep_their_grid_and_labelled_codes_are_categories(tmp_path):
    frame = PLAIN.astype("float32").assign(ward=pd.Categorical(list("abcabc")))
    frame.to_stata(tmp_path / "t.dta", write_index=False)
    assert_plain(read(tmp_path / "t.dta"))
    assert read(tmp_path / "t.dta", one_hot="ward").features[2:] == ("ward=a", "ward=b", "ward=c")
    assert read(tmp_path / "t.dta", columns="ward").values.ravel().tolist() == [0, 1, 2, 0, 1, 2]


def test_a_code_that_spss_declares_missing_is_a_gap(tmp_path):
    coded = PLAIN.assign(age=[31, 999, 52, 28, 60, 39])
    pyreadstat.write_sav(coded, tmp_path / "t.sav", missing_ranges={"age": [999]})
    assert read(tmp_path / "t.sav", impute="median").values[1, 0] == 39


@pytest.mark.parametrize(("how", "filled"), [("median", 2), ("MEAN", 4)])
def test_gaps_are_filled_and_no_row_is_lost(how, filled):
    frame = pd.DataFrame({"a": [1, None, 2, 9], "kind": ["x", "y", None, "y"]})
    table = read(frame, impute=how, one_hot="kind")
    assert table.values.tolist() == [[1, 1, 0], [filled, 0, 1], [2, 0, 1], [9, 0, 1]]
    assert "Filled 2 gap(s) in 2 row(s)" in table.notices[0]


def test_an_unreadable_cell_is_not_filled():
    with pytest.raises(unmean.InputError, match="'7a' is not a number"):
        read(pd.DataFrame({"a": ["1", "7a", "2", "9"]}), impute="median")


def test_filling_gaps_from_the_data_voids_differential_privacy(iris):
    gapped = np.where(np.arange(600).reshape(150, 4) == 5, np.nan, iris)
    seen = unmean.simulate(gapped, 2, impute="mean", defence="dp:1", range=(0, 8))
    assert any("void: --impute" in warning for warning in seen.warnings)


def test_secret_and_known_columns_may_be_text(iris):
    frame = pd.DataFrame(iris).add_prefix("f")
    frame = frame.assign(sex=["m", "f"] * 75, smokes=np.where(iris[:, 1] > 3.3, "yes", "no"))
    result = unmean.audit(
        frame, 3, sensitive="Smokes", known_columns="f0,f1,f2,f3,sex", repeats=1, view="clients"
    )
    assert result.features[4:] == ("sex=f", "sex=m", "smokes=no", "smokes=yes")
    told = [one for one in result.views[0].inferred if one.feature == "smokes=yes"]
    assert told and all(one.value == (frame.smokes[one.person] == "yes") for one in told)


def test_parquets_index_names_the_rows_and_is_no_feature(tmp_path):
    PLAIN.set_axis(pd.Index([7, 3, 9, 4, 1, 8], name="chart")).to_parquet(tmp_path / "t.parquet")
    assert_plain(table := read(tmp_path / "t.parquet"))
    assert table.id(2) == "9"


def test_a_list_column_is_features_and_a_binary_id_is_hexadecimal(tmp_path):
    vectors = list(PLAIN.to_numpy("float32"))
    frame = pd.DataFrame(
        {"id": [bytes([255, row]) for row in range(6)], "e": vectors, "other": 1.5}
    )
    frame.to_parquet(tmp_path / "t.parquet")
    table = read(tmp_path / "t.parquet", columns="e", id_column="id")
    assert (table.features, table.id(1)) == (("e[0]", "e[1]"), "0xff01")
    assert table.values.tolist() == PLAIN.values.tolist()
    with pytest.raises(unmean.InputError, match="different lengths: 2 in row 0, and 1 in row 5"):
        read(ragged := frame.assign(e=[*vectors[:5], np.ones(1)]))
    assert read(ragged, columns="other").features == ("other",)


def test_a_folder_gives_its_keys_whatever_the_files_types_and_order(tmp_path):
    parts = {
        "site=a%20b": PLAIN[:2].astype({"age": "int16", "bmi": "float32"}),
        "site=c": PLAIN[2:4][["bmi", "age"]].astype(str),
        "site=d": PLAIN[4:],
    }
    for folder, part in parts.items():
        (tmp_path / folder).mkdir()
        part.to_parquet(tmp_path / folder / "0.parquet")
    assert_plain(table := read(tmp_path, client_column="site"))
    assert table.parties.tolist() == ["a b", "a b", "c", "c", "d", "d"]
    PLAIN[4:].assign(weight=70).to_parquet(tmp_path / "site=d" / "0.parquet")
    with pytest.raises(unmean.InputError, match=r"columns differ: .*site=d.* has 'weight'"):
        read(tmp_path)
    assert_plain(read(tmp_path, columns="age,bmi"))


def test_nullable_float32_keeps_its_grid_beside_a_gap():
    frame = pd.DataFrame({"a": pd.array([5.1, None, 4.7], dtype="Float32")})
    assert read(frame, drop_missing=True).values.ravel().tolist() == [5.1, 4.7]


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    book.active.append(["code"])
    book.active.append([5])
    book.active.title, book.active.sheet_state = "Lookup", "hidden"
    book.active = book.create_sheet("Patients")
    for row in [list(PLAIN), *PLAIN.values.tolist()]:
        book.active.append(row)
    return book


@pytest.mark.parametrize("line", [["Exported for", "the ethics board"], ["Patients", 6]])
def test_a_cover_sheet_is_passed_over(tmp_path, book, line):
    book.create_sheet("About", 0).append(line)
    book.save(tmp_path / "t.xlsx")
    assert_plain(table := read(tmp_path / "t.xlsx"))
    assert table.notices == ("Read the sheet 'Patients'; --sheet chooses another.",)


def test_the_visible_sheet_is_read_unless_another_is_named(tmp_path, book):
    book.save(tmp_path / "t.xlsx")
    assert_plain(read(tmp_path / "t.xlsx"))
    assert read(tmp_path / "t.xlsx", sheet="lookup").values.tolist() == [[5]]
    with pytest.raises(unmean.InputError, match=r"no sheet 'x'. The workbook has 'Lookup', 'Pat"):
        read(tmp_path / "t.xlsx", sheet="x")


def test_a_formula_with_no_stored_value_is_named(tmp_path, book):
    book.active["B3"] = "=A3/2"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(unmean.InputError, match="cell B3 holds a formula with no stored value"):
        read(tmp_path / "t.xlsx", drop_missing=True)
    assert read(tmp_path / "t.xlsx", columns="age").values.ravel().tolist() == PLAIN.age.tolist()


def test_a_last_row_of_formulas_is_refused_unless_it_is_the_totals(tmp_path, book):
    book.active.append(["=A2", "=B2"])
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(unmean.InputError, match="cell A8 holds a formula"):
        read(tmp_path / "t.xlsx")
    book.active["A8"] = "Total"
    book.save(tmp_path / "t.xlsx")
    assert_plain(read(tmp_path / "t.xlsx"))


@pytest.mark.parametrize("units", ["years,kg/m2", "(years),", ",%", "-,-"])
def test_a_row_of_units_is_named_and_skipped(tmp_path, units):
    heading, rows = PLAIN.to_csv(index=False).split("\n", 1)
    (tmp_path / "t.csv").write_text(f"{heading}\n{units}\n{rows}")
    assert_plain(table := read(tmp_path / "t.csv"))
    assert table.notices == ("Skipped line 2, a row of units under the header.",)
    assert table.line(0) == 3


def test_a_gap_in_the_sites_is_not_said_to_be_fillable():
    table = PLAIN.assign(site=["", *"a" * (len(PLAIN) - 1)])
    with pytest.raises(unmean.InputError, match=r"'site'.*Mend it, or drop"):
        unmean.read_table(table, client_column="site", impute="mean")


@pytest.mark.parametrize("kind", ["int64", "float64"])
def test_sites_that_are_numbers_in_one_file_and_text_in_another_are_the_same(tmp_path, kind):
    frame = PLAIN.assign(site=[1, 2] * 3)
    frame[:3].astype({"site": kind}).to_parquet(tmp_path / "a.parquet")
    frame[3:].astype({"site": str}).to_parquet(tmp_path / "b.parquet")
    parties = read(tmp_path, client_column="site").parties
    assert len(set(parties)) == 2 and len(set(parties[::2])) == 1


@pytest.mark.parametrize(
    ("suffix", "shown_as", "days"),
    [
        ("dta", "%tm", [721, 720]),
        ("dta", "%tq", [241, 240]),
        ("dta", "%tdDD/NN/CCYY", [21950, 21915]),
        ("sav", "MOYR8", [13799894400, 13797216000]),
        ("xpt", "MONYY7.", [21950, 21915]),
    ],
)
def test_a_date_in_any_format_is_no_feature_and_orders_releases(tmp_path, suffix, shown_as, days):
    path, write = tmp_path / f"t.{suffix}", {"xpt": "write_xport"}.get(suffix, f"write_{suffix}")
    frame = PLAIN.assign(visit=np.array(days * 3, float))
    getattr(pyreadstat, write)(frame, path, variable_format={"visit": shown_as})
    assert_plain(read(path))
    later, first = read(path, release_column="visit").releases[:2]
    assert "2020-01-01" <= first < later <= "2020-06-30"
    assert read(path, columns="visit").values[:2, 0].tolist() == days


def test_a_labelled_code_that_is_used_as_a_number_is_named(tmp_path):
    coded = PLAIN.assign(age=[31, 999, 52, 28, 60, 39], pid=np.arange(300810.0, 300816))
    pyreadstat.write_sav(coded, tmp_path / "t.sav", variable_value_labels={"age": {999: "unknown"}})
    table = read(tmp_path / "t.sav")
    assert "have labels: 'age'. If a code stands for a gap" in table.notices[0]
    assert table.ids[0] == "300810"


def test_float32_keeps_a_grid_of_six_digits():
    values = [59.028, 100, 948.214, 0.001]
    assert read(np.array(values, np.float32)[:, None]).values.ravel().tolist() == values


def test_notes_under_the_table_are_not_filled_in_as_people(tmp_path):
    named = PLAIN.assign(name=list("abcdef"))[["name", "age", "bmi"]]
    notes = "Total,255,148.2\n\nConfidential: do not forward\nExported on 3 May\n"
    (tmp_path / "t.csv").write_text(named.to_csv(index=False) + notes)
    table = read(tmp_path / "t.csv", impute="median")
    assert_plain(table)
    assert "Skipped 2 line(s) of notes under the table." in table.notices


def test_a_last_person_with_nothing_but_a_name_is_kept(tmp_path):
    (tmp_path / "t.csv").write_text("name,age,bmi\nA One,30,20\nB Two,40,22\nC Three,,\n")
    assert read(tmp_path / "t.csv", impute="median").values[2].tolist() == [35, 21]


def test_a_stray_file_in_a_parquet_folder_is_named(tmp_path):
    PLAIN.to_parquet(tmp_path / "part.parquet")
    (tmp_path / "README.txt").write_text("Exported in May")
    with pytest.raises(unmean.InputError, match=r"README\.txt is not a Parquet file"):
        read(tmp_path)


def test_an_error_says_which_sheet_was_read(tmp_path, book):
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(unmean.InputError, match=r"no column 'site'.*Read the sheet 'Patients'"):
        read(tmp_path / "t.xlsx", client_column="site")
