"""Users' files through `fetch`, with no option to help."""

from pathlib import Path

import pytest
from pool_files import first_sample, platform_record, series, table, values_of

import geome
from geome.errors import GeomeError

pytestmark = pytest.mark.usefixtures("ncbi")


def test_a_short_numbering_is_not_taken_for_entrez_ids():
    with pytest.raises(GeomeError, match="If they are probes"):
        geome.fetch(table("spots.csv", range(1, 21)), ids="entrez")


def test_symbols_are_found_in_the_description_of_a_gct_file():
    symbols = ["GENEA", "GENEB", "GENEC", "GENED", "MARCH1", "GENEG", "X1", "X2", "X3", "X4"]
    rows = [f"{at}0_s_at\t{symbol}\t{at + 5}.5\t9.5" for at, symbol in enumerate(symbols)]
    Path("a.gct").write_text("\n".join(["#1.2", "10\t2", "Name\tDescription\ts1\ts2", *rows]))
    found = first_sample(geome.fetch("a.gct", ids="entrez"))
    assert found == {"101": 5.5, "102": 6.5, "103": 7.5, "104": 8.5, "105": 9.5, "107": 10.5}


def test_a_column_of_symbols_shows_the_genes_and_their_axis():
    Path("a.csv").write_text("ID,Symbol,a,b\n7896736,GENEA,5.5,6.5\n7896738,GENED,7.5,8.5\n")
    assert first_sample(geome.fetch("a.csv")) == {"Hs.9001": 5.5, "Hs.9004": 7.5}


def test_paths_may_start_with_a_tilde(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    matrix = series("GSE5", values_of(["p"], ["GSM1", "GSM2"]))
    Path("chip.txt").write_text(platform_record("GPL1", {"ID": ["p"], "Entrez": ["101"]}))
    own = table("~$own.csv", ["GENEA"])
    pooled = geome.fetch(f"~/{matrix}", own, platform={"GSE5": "~/chip.txt"})
    assert pooled.to_df()["Hs.9001"].tolist() == [5, 5.5, 5, 5.5]


def test_a_missing_platform_names_the_study_and_the_way_out():
    with pytest.raises(GeomeError, match=r"GSE5 on GPL1.*not found.*--platform"):
        geome.fetch(series("GSE5", values_of(["p_at"], ["GSM1", "GSM2"])))


def test_a_probe_that_is_named_like_an_alias_is_not_that_gene(ncbi):
    probes = ["olda", "x1", "x2", "x3"]
    ncbi.publish("GPL1", platform_record("GPL1", {"ID": probes, "ROW": [1, 2, 3, 4]}))
    with pytest.raises(GeomeError, match="no usable gene column"):
        geome.fetch(series("GSE5", values_of(probes, ["GSM1", "GSM2"])))


@pytest.mark.parametrize("written", ['"1,234"', "1.234", "1\N{NO-BREAK SPACE}234", "1.234E+03"])
def test_a_mappings_entrez_ids_may_be_formatted_as_numbers(written):
    Path("map.csv").write_text(f"probe,entrez\np_at,101\nq_at,{written}\n", encoding="utf-8")
    pooled = geome.fetch(table("a.csv", ["p_at", "q_at"]), mapping="map.csv", ids="entrez")
    assert first_sample(pooled) == {"101": 5, "1234": 6}
