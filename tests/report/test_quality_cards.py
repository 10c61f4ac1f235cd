import numpy as np
import pytest
from matplotlib.figure import Figure

import geome
from geome.io.h5ad import write_pooled

SCRAMBLED, SWAPPED = "<b>$_^$", "<i>$x^$"


@pytest.fixture(scope="module")
def pooled():
    pooled = geome.simulate(studies=2, samples=20, genes=500, effect=2, missing=0, noise=0)
    pooled.obs_names = [SCRAMBLED, SWAPPED, *pooled.obs_names[2:]]
    pooled.var["symbol"] = ["XIST", "RPS4Y1"] + [""] * 498
    is_man = np.arange(40) % 4 < 2
    pooled.X[:, :2] = 5 + 6 * np.c_[~is_man, is_man]
    pooled.X[0] = pooled.X[0, ::-1]
    pooled.obs["sex"] = np.where(is_man, "male", "female")
    pooled.obs.loc[SWAPPED, "sex"] = "female"
    return pooled


def page_and_text(kind, pooled, folder):
    if kind == "describe":
        result = geome.describe(pooled)
        return result.save(folder / "page.html"), result
    settings = {"kernels": "linear", "genes": 10} if kind == "sweep" else {"method": "linear"}
    result = getattr(geome, kind)(pooled, "label", **settings)
    return result.save(folder) / "report.html", result


@pytest.mark.parametrize("kind", ["describe", "evaluate", "sweep"])
def test_the_samples_are_named_in_text_page_and_pictures(kind, pooled, tmp_path):
    path, result = page_and_text(kind, pooled, tmp_path)
    page = path.read_text()
    for words in (SCRAMBLED, "scrambled", SWAPPED, "stated female, looks male"):
        assert words in str(result)
    assert "&lt;b&gt;$_^$ (scrambled)" in page
    assert "These data are simulated" in page
    assert not any(words in page for words in (SCRAMBLED, SWAPPED, "Missing figure"))
    for figure, name in {"outliers": SCRAMBLED, "sex": SWAPPED}.items():
        ax = getattr(geome.plot, figure)(result, ax=Figure().add_subplot())
        assert [text.get_text() for text in ax.texts] == [name]


def test_the_command_writes_a_page_only_when_asked(pooled, geome_command, tmp_path):
    write_pooled(pooled, tmp_path / "a.h5ad")
    assert "Samples to check: 2" in geome_command("describe", "a.h5ad").stdout
    assert "end its name in .html" in geome_command("describe", "a.h5ad", "-o", "a.h5ad").stderr
    assert not list(tmp_path.glob("*.html"))
    geome_command("describe", "a.h5ad", "-o", "a.html")
    assert "<h1>2 samples to check</h1>" in (tmp_path / "a.html").read_text()


def test_a_page_says_how_little_could_be_checked(tmp_path):
    few = geome.simulate(studies=1, samples=6, genes=20)
    page = geome.describe(few).save(tmp_path / "page.html").read_text()
    assert "0 of the 0 that could be compared" in page
    assert "Missing figure" not in page


@pytest.mark.parametrize("cv", ["study", "loo"])
def test_a_label_that_every_method_contradicts_is_named(cv):
    pooled = geome.simulate(samples=20, genes=200, effect=3, noise=0)
    methods = ["linear", "discriminant"]
    assert "contradicts" not in str(geome.evaluate(pooled, "label", method=methods, cv=cv))
    labels = pooled.obs["label"].astype(str)
    changed = labels.index[[4, 25, 46]]
    labels[changed] = labels[changed].map({"case": "control", "control": "case"})
    result = geome.evaluate(pooled, labels, method=methods, cv=cv)
    named = result._report.contradicted().index
    assert len(named)
    assert set(named) <= set(changed)
    assert f"with confidence: {named[0]} ({labels[named[0]]}, called" in str(result)


def test_a_class_that_training_lacked_contradicts_no_label():
    pooled = geome.simulate(samples=20, genes=200, effect=3, noise=0)
    labels = pooled.obs["label"].astype(str)
    labels[labels.index[labels == "case"][:5]] = "rare"
    result = geome.evaluate(pooled, labels, method="discriminant")
    assert "rare" not in set(result._report.contradicted()["true"])
