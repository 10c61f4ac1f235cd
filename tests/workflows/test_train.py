import json
import subprocess
import sys
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from study_arrays import studies

import geome
from geome import GeomeError
from geome.io.h5ad import write_pooled
from geome.models.catalog import METHODS
from geome.progress import log

STORED = Path(__file__).parent / "stored"


@pytest.fixture(scope="module")
def pooled():
    return geome.simulate(studies=4, samples=20, genes=400, effect=1.5)


@pytest.fixture(scope="module")
def model(pooled):
    return geome.train(pooled[:60], "label")


@pytest.fixture
def new(pooled):
    return pooled[60:].copy()


def accuracy(calls, adata):
    return (calls["predicted"] == adata.obs["label"]).mean()


def test_a_new_study_is_called_whatever_its_gene_order_and_labels(model, new):
    calls = model.predict(new)
    assert accuracy(calls, new) >= 0.85
    assert calls["share_measured"].between(0.7, 0.9).all()
    reordered = new[:, ::-1].copy()
    del reordered.obs["label"]
    pd.testing.assert_frame_equal(model.predict(reordered), calls)


def test_half_the_genes_are_enough_and_a_few_are_not(model, new):
    half = model.predict(new[:, ::2])
    assert half["share_measured"].between(0.3, 0.5).all()
    assert accuracy(half, new) >= 0.75
    few = model.predict(new[:, :20])
    assert few["predicted"].isna().all()
    assert few["probability"].isna().all()
    assert few["declined"].str.contains("too few").all()
    assert half["declined"].isna().all()
    assert model.predict(new[:, :20], force=True)["probability"].notna().all()


def test_probabilities_hold_on_new_studies():
    stated, right = [], []
    for seed in range(8):
        pooled = geome.simulate(studies=4, samples=24, genes=300, effect=0.6, seed=seed)
        calls = geome.train(pooled[:72], "label").predict(pooled[72:])
        stated.append(calls["probability"].mean())
        right.append(accuracy(calls, pooled[72:]))
    assert np.mean(stated) == pytest.approx(np.mean(right), abs=0.07)


def test_other_ids_or_another_organism_are_refused(pooled, new):
    human = pooled[:60].copy()
    human.uns["geome"] = {"organism": "Homo sapiens"}
    model = geome.train(human, "label")
    new.uns["geome"] = {"organism": "Mus musculus"}
    with pytest.raises(GeomeError, match="Mus musculus"):
        model.predict(new)
    new.uns["geome"], new.var_names = {}, "x" + new.var_names
    del new.var["symbol"]
    with pytest.raises(GeomeError, match="none of the model's genes"):
        model.predict(new)


@pytest.mark.parametrize("seed", range(12))
def test_a_call_is_unchanged_by_other_samples_their_order_and_a_shift(model, pooled, seed):
    random, new = np.random.default_rng(seed), pooled[60:].copy()
    new.X[random.random(new.shape) < 0.05 * (seed % 2)] = np.nan
    expected = model.predict(new)
    some = new[random.permutation(20)[: random.integers(1, 6)], random.permutation(400)].copy()
    some.X += random.uniform(-3, 3, (some.n_obs, 1))
    some.obs["study"], some.obs["platform"] = "simulated-1", "chip-1"
    pd.testing.assert_frame_equal(
        model.predict(some), expected.loc[some.obs_names], check_names=False, atol=1e-4
    )


def test_known_samples_come_from_a_sheet_in_any_case(model, new, tmp_path):
    controls = new.obs["label"][new.obs["label"] == "control"][:3]
    controls.str.upper().rename_axis("sample").to_csv(tmp_path / "known.csv")
    calls = model.predict(new, known=tmp_path / "known.csv")
    pd.testing.assert_frame_equal(calls, model.predict(new, known=controls.to_dict()))
    assert not calls.equals(model.predict(new))
    with pytest.raises(GeomeError, match=r"healthy is not one of .* case, control"):
        model.predict(new, known={controls.index[0]: "healthy"})


def test_mixed_takes_each_study_apart_and_refuses_a_tiny_one(model, pooled, new):
    both = model.predict(pooled[40:], mixed=True)
    pd.testing.assert_frame_equal(both[20:], model.predict(new, mixed=True))
    with pytest.raises(GeomeError, match="simulated-4 has 3 samples, too few"):
        model.predict(new[:3], mixed=True)


def test_calls_on_a_training_study_are_pointed_out(model, pooled, monkeypatch):
    said = []
    monkeypatch.setattr(log, "info", said.append)
    model.predict(pooled[60:])
    model.predict(pooled[57:])
    [note] = said
    assert "trained on simulated-3" in note


def test_the_signature_describes_genes_whatever_the_order_of_the_studies(pooled):
    changed = pooled[:60].copy()
    changed.X[:, 0] = 8 + np.sin(np.arange(60)) / 4 - 3 * (changed.obs["label"] == "case")
    changed.X[:20, 0] = np.nan
    signature = geome.train(changed, "label").signature
    top = signature.loc["SIM1"]
    assert signature.index[0] == "SIM1"
    assert top[["symbol", "class", "direction"]].tolist() == ["SIM1", "case", "down"]
    assert top["log2_fold_change"] == pytest.approx(-3, abs=0.15)
    assert top["weight"] < 0
    reordered = geome.train(changed[np.r_[40:60, 20:40, :20], ::-1].copy(), "label").signature
    pd.testing.assert_frame_equal(reordered, signature, atol=1e-3)


def test_symbols_need_no_network_or_cache_and_many_files_are_one_cohort(pooled, new, tmp_path):
    clustered = pooled[:60].copy()
    clustered.var_names = [f"Hs.{number}" for number in range(1, 401)]
    clustered.uns["geome"] = {"ids": "unigene", "organism": "Homo sapiens"}
    model, files = geome.train(clustered, "label"), []
    for name, row in new.to_df().iterrows():
        files.append(tmp_path / f"{name}.csv")
        row.dropna().rename_axis("gene").to_csv(files[-1])
    for told in ({}, {"mixed": True}):
        calls, expected = model.predict(files, **told), model.predict(new, **told)
        pd.testing.assert_frame_equal(calls, expected, atol=1e-4)
    mouse = new.to_df().rename(columns=str.capitalize).T.rename_axis("gene")
    mouse.to_csv(tmp_path / "mouse.csv")
    with pytest.raises(GeomeError, match="name the organism"):
        model.predict(tmp_path / "mouse.csv")
    named = model.fetch(tmp_path / "mouse.csv", organism="human")
    assert model.predict(named)["predicted"].equals(model.predict(new)["predicted"])


def test_probe_numbers_of_another_platform_are_refused(pooled):
    numbered = anndata.AnnData(pooled.X, obs=pooled.obs.assign(platform="GPL990001"))
    numbered.var_names = [str(number) for number in range(1, 401)]
    model, new = geome.train(numbered[:60], "label"), numbered[60:].copy()
    assert accuracy(model.predict(new), new) >= 0.85
    new.obs["platform"] = "GPL990002"
    with pytest.raises(GeomeError, match="name other probes on GPL990002"):
        model.predict(new)


def test_unlogged_values_give_the_same_calls(model, pooled, new):
    raw = pooled.copy()
    raw.X, raw.uns = 2 ** pooled.X.clip(0), {}
    raw.X[:20] = pooled.X[:20]
    expected = model.predict(new)["probability"]
    for calls in (model.predict(raw[60:]), geome.train(raw[:60], "label").predict(new)):
        assert calls["probability"].to_numpy() == pytest.approx(expected, abs=0.02)
    assert np.nanmax(raw.X) > 1000


def test_genes_are_found_by_symbol_in_any_case_and_probes_are_averaged(model, new):
    expected = model.predict(new)
    lower = anndata.AnnData(new.X, obs=new.obs, var=pd.DataFrame(index=new.var_names.str.lower()))
    var = pd.DataFrame({"symbol": [*new.var_names] * 2}, [f"{i}_at" for i in range(800)])
    probes = anndata.AnnData(np.c_[new.X + 1, new.X - 1], obs=new.obs, var=var)
    for other in (lower, probes):
        pd.testing.assert_frame_equal(model.predict(other), expected, atol=1e-6)


def test_groups_that_leave_nothing_to_calibrate_on_are_refused(pooled):
    with pytest.raises(GeomeError, match="check the groups"):
        geome.train(pooled[pooled.obs["study"] == "simulated-1"], "label", group="label")


def test_changing_the_data_after_training_changes_no_call(pooled, new):
    mine = pooled[:60].copy()
    model = geome.train(mine, "label")
    mine.X[:] = 0
    assert accuracy(model.predict(new), new) >= 0.85


@pytest.mark.parametrize("method", METHODS)
def test_saving_and_loading_changes_nothing(pooled, new, method, tmp_path):
    model = geome.train(pooled[:60], "label", method=method, tune=method == "rbf")
    loaded = geome.load(model.save(tmp_path / "model"))
    for data in (new, new[:, ::3]):
        assert loaded.predict(data).equals(model.predict(data))
    assert loaded.signature.equals(model.signature)
    assert repr(loaded) == repr(model)


@pytest.mark.parametrize("method", ["me"])
def test_a_file_gives_identical_calls_in_another_process(pooled, new, method, tmp_path):
    model = geome.train(pooled[:60], "label", method=method)
    model.save(tmp_path / "model")
    program = (
        "import geome; new = geome.simulate(studies=4, samples=20, genes=400, effect=1.5)[60:];"
        "print(geome.load('model').predict(new).to_csv(), end='')"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed == model.predict(new).to_csv()


def test_a_file_holds_provenance_but_no_pickle_path_or_sample_name(pooled, tmp_path):
    folder = tmp_path / "ward-7"
    folder.mkdir()
    pooled.to_df().T.rename_axis("gene").to_csv(folder / "lab.csv")
    pooled.obs["label"].rename_axis("sample").to_csv(folder / "diagnoses.csv")
    write_pooled(geome.fetch(folder / "lab.csv", ids="native"), folder / "pooled.h5ad")
    model = geome.train(folder / "pooled.h5ad", folder / "diagnoses.csv")
    with np.load(model.save(tmp_path / "model"), allow_pickle=False) as stored:
        assert all(stored[name].dtype != object for name in stored)
        header = stored["header"].tobytes().decode()
    assert json.loads(header)["provenance"]["versions"]["geome"] == geome.__version__
    assert len(json.loads(header)["provenance"]["sources"][0]["sha256"]) == 64
    assert not [word for word in ('"S1"', "ward-7", ".csv", ".h5ad") if word in header]


def test_a_file_names_no_patient_or_folder_after_whom_a_batch_is_named(pooled, tmp_path):
    named = pooled.copy()
    named.obs["platform"] = ["/home/drsmith/run1/expr.csv"] * 20 + ["GPL96"] * 60
    named.obs["study"] = [*named.obs["study"][:79], "Jane_Doe"]
    model = geome.train(named, "label")
    with np.load(model.save(tmp_path / "model")) as stored:
        header = stored["header"].tobytes().decode()
    assert not [word for word in ("drsmith", "expr.csv", "Jane") if word in header]
    assert ["simulated-2", "GPL96"] in model.batch_names


def test_fold_changes_do_not_give_away_a_class_of_two():
    study = geome.simulate(studies=1, samples=40, genes=1500, effect=0, missing=0, noise=0)
    rare = np.arange(40) < 2
    signature = geome.train(study, np.where(rare, "rare", "control"), group="none").signature
    values = study.to_df()[signature.index]
    exact = values[rare].mean() - values[~rare].mean()
    assert 0.3 < np.corrcoef(exact, signature["log2_fold_change"])[0, 1] < 0.8


@pytest.mark.parametrize("genes", [6, 60])
def test_a_few_genes_are_called_whatever_the_level_and_the_empty_columns(genes):
    few = geome.simulate(genes=genes + 200, effect=0, missing=0, noise=0)
    few.X[:, :4] += np.outer(few.obs["label"] == "case", [2, -2, 2, -2])
    few.X[:, genes:] = np.nan
    new = few[60:, :genes].copy()
    calls = geome.train(few[:60, :genes].copy(), "label").predict(new)
    new.X += 3
    pd.testing.assert_frame_equal(geome.train(few[:60], "label").predict(new), calls, atol=2e-3)
    assert accuracy(calls, new) > 0.9


def test_files_that_share_no_gene_with_each_other_are_called_together(model, new, tmp_path):
    files, table = [tmp_path / "a.csv", tmp_path / "b.csv"], new.to_df().T.rename_axis("gene")
    table.iloc[:200, :10].to_csv(files[0])
    table.iloc[200:, 10:].to_csv(files[1])
    apart = pd.concat([model.predict(file) for file in files])
    pd.testing.assert_frame_equal(model.predict(files), apart, check_index_type=False)


@pytest.fixture(scope="module")
def tissues():
    """A model, a new study of its tissue, and a tissue whose variable genes are the other way."""
    own = geome.simulate(studies=4, genes=3000, effect=1.5, missing=0)
    foreign, sds = own[90:].copy(), own.X[:30].std(axis=0)
    variable = sds > np.quantile(sds, 0.8)
    foreign.X[:, variable] = 16 - foreign.X[:, variable] - 2
    return geome.train(own[:90], "label"), own[90:].copy(), foreign


def test_another_tissue_is_declined_unless_forced_and_then_doubted(tissues):
    model, own, foreign = tissues
    assert model.predict(own)["declined"].isna().all()
    calls, forced = model.predict(foreign), model.predict(foreign, force=True)
    assert calls["predicted"].isna().all()
    assert (forced["declined"] == "unlike the training tissue").all()
    assert forced["predicted"].notna().all()
    assert forced["probability"].max() < 0.65 < 0.9 < model.predict(own)["probability"].median()


def test_a_scrambled_array_is_declined_and_does_not_move_its_cohort(tissues):
    model, own, _ = tissues
    spoilt = own.copy()
    spoilt.X[0] = np.random.default_rng(0).permutation(spoilt.X[0])
    calls = model.predict(spoilt, mixed=True)
    assert "scrambled" in calls["declined"].iloc[0]
    pd.testing.assert_frame_equal(calls[1:], model.predict(own[1:], mixed=True))


def test_a_real_kidney_model_declines_joints(mirror):
    import common

    calls = geome.train(common.collection("kidney_tumour"), "label").predict("GSE55235")
    assert calls["declined"].notna().mean() > 0.8
    assert not (calls["probability"] > 0.9).any()


def nearest_sample(path, values):
    """Give the best correlation of any stored vector with what is particular to one sample."""
    own = values - values.mean(axis=1, keepdims=True)
    with np.load(path) as stored:
        rows = []
        for name in set(stored) - {"header", "reference.genes", "reference.markers"}:
            part = np.atleast_2d(stored[name]).astype(float)
            if part.shape[1] == values.shape[1] and not name.startswith("signature"):
                by_marker = name.split(".")[1] not in ("mean", "sds", "profile", "platforms")
                rows += list(
                    part[:, np.argsort(stored["reference.markers"])] if by_marker else part
                )
    rows = [row for row in rows if row.std() > 0]
    assert len(rows) >= 4
    return np.abs(np.corrcoef(rows, own)[: len(rows), len(rows) :]).max()


@pytest.mark.parametrize(
    "table",
    [[[20, 20]], [[15, 15], [1, 0], [1, 1]], [[25, 2]], [[8, 8], [0, 6], [3, 3]], [[2, 2]]],
    ids=str,
)
@pytest.mark.parametrize("outlier", [1, 4])
def test_no_vector_in_a_default_file_is_close_to_a_sample(table, outlier, tmp_path):
    profile, codes, batches = studies(table, genes=1500, effect=0)
    own = np.random.default_rng(1).normal(size=profile.shape)
    own[0] *= outlier if len(own) > 20 else 1
    obs = pd.DataFrame({"study": batches.astype(str)}).rename(index=str)
    adata = anndata.AnnData(profile[0] + own / 2, obs=obs, uns={"geome": {"ids": "native"}})
    path = geome.train(adata, codes).save(tmp_path / "model")
    assert nearest_sample(path, own) < 0.7


def test_a_kernel_chosen_by_name_keeps_samples_and_says_so(pooled, monkeypatch):
    said = []
    monkeypatch.setattr(log, "warning", said.append)
    assert len(geome.train(pooled, "label").classifier.scorer.samples) == len(said) == 0
    assert len(geome.train(pooled, "label", method="rbf").classifier.scorer.samples) == 80
    assert "holds training samples' values" in said[0]


@pytest.mark.parametrize(("count", "classes"), [(25, 2), (2, 40)])
def test_the_file_is_at_most_3_mb_at_20000_genes(count, classes, tmp_path):
    pooled = geome.simulate(studies=count, samples=5 * classes, genes=20_000, classes=classes)
    model = geome.train(pooled, "label", method="discriminant")
    assert model.save(tmp_path / "model").stat().st_size <= 3e6


def test_an_edited_header_is_refused(model, tmp_path):
    with np.load(model.save(tmp_path / "model")) as stored:
        arrays = dict(stored)
    header = json.loads(arrays.pop("header").tobytes())
    for edit in ({"classes": header["classes"][::-1]}, {"method": "magic"}, {"genes": 7}):
        text = np.frombuffer(json.dumps(header | edit).encode(), np.uint8)
        np.savez(tmp_path / "edited.npz", header=text, **arrays)
        with pytest.raises(GeomeError, match=r"edited\.npz.* edited"):
            geome.load(tmp_path / "edited.npz")


def test_your_own_classifier_predicts_but_is_not_saved(pooled, new, tmp_path):
    model = geome.train(pooled[:60], "label", method=LogisticRegression())
    assert accuracy(model.predict(new), new) >= 0.8
    with pytest.raises(GeomeError, match="holds no code"):
        model.save(tmp_path / "model")


def test_a_damaged_file_is_refused_or_reads_the_same(tmp_path):
    small = geome.simulate(studies=2, samples=6, genes=12)
    path = geome.train(small, "label").save(tmp_path / "model")
    whole, expected = path.read_bytes(), geome.load(path).predict(small)
    random, refused = np.random.default_rng(0), 0
    for attempt in range(150):
        damaged = bytearray(whole)
        place = random.integers(len(whole))
        damaged[place:] = b"" if attempt % 3 == 0 else [whole[place] ^ 0xFF, *whole[place + 1 :]]
        path.write_bytes(damaged)
        try:
            assert geome.load(path).predict(small).equals(expected)
        except GeomeError:
            refused += 1
    assert refused > 100


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    np.savez(tmp_path / "model.npz", header=np.frombuffer(b'{"format_version": 3}', np.uint8))
    with pytest.raises(GeomeError, match="Upgrade geome"):
        geome.load(tmp_path / "model.npz")


def test_a_format_1_file_is_trained_anew_and_saved_without_its_samples(tmp_path):
    model = geome.load(STORED / "format-1.geome")
    new = geome.read(STORED / "new-samples.csv")
    with np.load(STORED / "format-1.geome") as stored:
        header, values, codes = (
            json.loads(stored["header"].tobytes()),
            stored["values"],
            stored["codes"],
        )
        obs = pd.DataFrame(
            np.array(header["batch_names"])[stored["batches"]], columns=["study", "platform"]
        )
    adata = anndata.AnnData(
        values, obs=obs.rename(index=str), var=pd.DataFrame(index=header["genes"])
    )
    expected = geome.train(adata, np.array(header["classes"])[codes]).predict(new)
    pd.testing.assert_frame_equal(model.predict(new), expected)
    assert expected["predicted"].tolist() == new.obs_names.str.split("-").str[0].tolist()
    assert model.provenance["data_sha256"] == header["provenance"]["data_sha256"]
    with np.load(model.save(tmp_path / "model")) as stored:
        assert "values" not in stored


def test_a_format_2_file_keeps_its_probabilities():
    model = geome.load(STORED / "format-2.geome")
    pinned = pd.read_csv(STORED / "format-2-calls.csv", index_col="sample")
    new = geome.read(STORED / "format-2-samples.csv")
    calls = model.predict(new)
    assert calls["predicted"].tolist() == pinned["predicted"].tolist()
    chances = pinned.filter(like="probability_")
    assert calls[chances.columns].to_numpy() == pytest.approx(chances.to_numpy(), abs=1e-3)
    assert chances.max(axis=None) > 0.8 > chances.max(axis=1).min()
