import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import geome
from geome.methods import svm
from geome.methods.likeness import alike_sets
from geome.validation.dataset import labelled_data
from geome.validation.groups import names_patients


def biopsies(patient, label, /, *, own=0.4, genes=600, **columns):
    """Give samples that share their patient's deviations, and have nothing to do with `label`."""
    random, patient = np.random.default_rng(0), np.asarray(patient)
    values = random.normal(8, 1.5, genes) + random.normal(0, 0.5, (len(patient), genes))
    values += random.normal(0, own, (patient.max() + 1, genes))[patient]
    columns = {"study": "one", "platform": "chip", "label": np.asarray(label), **columns}
    obs = pd.DataFrame(columns, index=[f"s{i}" for i in range(len(patient))])
    return AnnData(values, obs=obs, var=pd.DataFrame(index=[f"g{i}" for i in range(genes)]))


def groups(adata, group=None, label="label"):
    return pd.factorize(labelled_data(adata, label, group=group).groups)[0].tolist()


PAIRS = np.repeat(np.arange(16), 2)
ALONE = list(range(32))


@pytest.mark.parametrize(
    "name",
    [
        *("patient", "Patient No.", "patient_id", "PatientID", "patient #", "individual"),
        *("subject id:ch1", "donor", "Characteristics[individual]", "unique_patient_ID"),
        *("patient id (anonymised)", "case number", "mouse id", "pair", "participant code"),
    ],
)
def test_spellings_of_a_patient_column(name):
    adata = biopsies(PAIRS, PAIRS % 2, own=0, **{name: PAIRS})
    assert groups(adata) == PAIRS.tolist()


@pytest.mark.parametrize(
    "name", ["patient age", "patient status", "subject group", "donor sex", "case", "outpatient"]
)
def test_a_column_about_patients_does_not_name_them(name):
    assert not names_patients(name)


@pytest.mark.parametrize("cells", [["healthy", "RA"], [0, 1], ["P1", "P1"], [None, None]])
def test_a_column_that_describes_people_is_not_used(cells):
    assert groups(biopsies(ALONE, PAIRS % 2, subject=cells * 16)) == ALONE


def test_unnamed_controls_are_not_one_patient():
    ids = [f"P{number}" for number in PAIRS[:16]] + ["control"] * 16
    adata = biopsies(ALONE, PAIRS < 8, donor=ids)
    assert groups(adata) == [*PAIRS[:16], *range(8, 24)]


def test_donors_can_be_the_label():
    assert groups(biopsies(ALONE, PAIRS % 2, donor=PAIRS % 3), label="donor") == ALONE


def test_tcga_barcodes_name_patients():
    adata = biopsies(ALONE, [0, 1] * 16)
    adata.obs_names = [f"TCGA-A3-{p:04}-{i % 2}1A" for i, p in enumerate(PAIRS)]
    assert groups(adata) == PAIRS.tolist()


@pytest.mark.parametrize("sizes", [[2] * 16, [3] * 10, [4] * 8, [1, 2, 3] * 6, [2] + [1] * 30])
def test_patients_are_found_by_their_likeness(sizes):
    patient = np.repeat(np.arange(len(sizes)), sizes)
    adata = biopsies(patient, patient % 2, genes=1500)
    adata.X[np.random.default_rng(1).random(adata.shape) < 0.03] = np.nan
    assert groups(adata) == patient.tolist()


def test_a_batch_of_more_samples_than_genes_is_searched_alike():
    patient = np.repeat(np.arange(550), 2)
    found = alike_sets(biopsies(patient, patient % 2, own=0.7, genes=300).X, np.arange(1100))
    assert np.array_equal(found, np.arange(1100).reshape(-1, 2))


@pytest.mark.parametrize("sizes", [[16, 16], [8] * 4, [20, 7, 5], [6] * 5])
def test_subtypes_are_not_patients(sizes):
    subtype = np.repeat(np.arange(len(sizes)), sizes)
    assert len(set(groups(biopsies(subtype, np.arange(len(subtype)) % 2)))) == len(subtype)


def test_triplicates_of_each_class_are_not_patients():
    treatment = np.repeat(np.arange(6), 3)
    assert groups(biopsies(treatment, treatment)) == list(range(18))


@pytest.mark.parametrize("group", [None, "patient"])
def test_patient_1_of_one_study_is_not_patient_1_of_another(group):
    adata = biopsies(ALONE, PAIRS % 2, study=np.repeat(["a", "b"], 16))
    adata.obs["patient"] = PAIRS % 8
    assert groups(adata, group) == PAIRS.tolist()


def test_a_given_group_overrides_its_own_studies_only():
    adata = biopsies(PAIRS, PAIRS % 2, study=np.repeat(["a", "b"], 16), genes=1500)
    given = pd.Series(range(16), adata.obs_names[:16])
    assert groups(adata, given) == [*range(16), *(PAIRS[16:] + 8)]


def test_evaluate_groups_by_default_says_so_and_can_be_told_not_to():
    adata = biopsies(PAIRS, PAIRS % 2, genes=1500)
    grouped, split = (
        geome.evaluate(adata, "label", method="discriminant", group=g) for g in (None, "none")
    )
    assert grouped.metrics["balanced_accuracy"] < 0.75 < split.metrics["balanced_accuracy"]
    assert grouped.predictions["group"].tolist() == (PAIRS + 1).tolist()
    assert "s0 + s1" in repr(grouped)
    assert (split.metrics["groups"], split.metrics["grouping"]) == (32, [])


def test_a_sweep_looks_for_patients_only_when_asked():
    adata = biopsies(PAIRS, PAIRS % 2, individual=PAIRS)
    plain, asked = (
        geome.sweep(adata, "label", kernels="linear", genes=5, group=g) for g in (None, "auto")
    )
    assert (len(set(plain.data.groups)), len(set(asked.data.groups))) == (32, 16)


def test_tuning_splits_no_patient(monkeypatch):
    tested, calls = [], svm._calls

    def spy(x, codes, test, **settings):
        tested.append(test)
        return calls(x, codes, test, **settings)

    monkeypatch.setattr(svm, "_calls", spy)
    geome.train(biopsies(PAIRS, PAIRS % 2, individual=PAIRS), "label", method="linear", tune=True)
    assert len(tested) > 5
    assert all(np.array_equal(test[::2] + 1, test[1::2]) for test in tested)
