import base64
import re
import shlex
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

import fastrank as fr


class Page(HTMLParser):
    """A report's text, tags, commands and embedded files."""

    def __init__(self, html):
        super().__init__()
        self.text, self.tags, self.code, self.addresses = "", [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data
        if self.tags[-1:] == ["code"] and data.startswith("fastrank "):
            self.code.append(shlex.split(data))

    def files(self, kind):
        start = f"data:{kind};base64,"
        return [base64.b64decode(a[len(start) :]) for a in self.addresses if a.startswith(start)]


@pytest.fixture
def report(cli, tmp_path):
    def make(path):
        status, _, message = cli("report", path, "-o", tmp_path / "report.html", "--overwrite")
        assert status == 0, message
        return Page((tmp_path / "report.html").read_text("utf-8"))

    return make


@pytest.mark.slow
def test_the_answer_comes_first_and_nothing_is_fetched(grid, report):
    page = report(grid.path)
    sections = ["The answer", "Figures", "Tables", "Run it again"]
    assert sorted(sections, key=page.text.index) == sections
    for prevalence in (0.05, 0.5):
        held = [r.fused_auc.mean(0) for r in grid if r.factors["prevalence"] == prevalence]
        means = np.mean(held, 0)
        said = re.search(
            rf"At {prevalence:.0%} positives, (\w+) is best, .*? by ([\d.]+)", page.text
        )
        assert said[1] == grid.fusers[means.argmax()]
        assert float(said[2]) == pytest.approx(np.diff(np.sort(means))[-1], abs=1e-4)
    assert len(page.files("image/svg+xml")) >= 4
    assert all(address.startswith("data:") for address in page.addresses)


@pytest.mark.slow
def test_its_study_file_and_command_repeat_the_run(report, cli, tmp_path, monkeypatch):
    first = fr.run(fr.Study([fr.Scenario(5, 20, [0.9, 0.6])], replicates=7), tmp_path / "-a b.h5")
    page = report(first.path)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    (tmp_path / "elsewhere" / "study.toml").write_bytes(*page.files("application/toml"))
    assert [cli(*command[1:])[0] for command in reversed(page.code)] == [0, 0]
    np.testing.assert_array_equal(fr.load("-a b.h5")[0].fused_auc, first[0].fused_auc)


@pytest.mark.slow
def test_users_text_stays_text(report, tmp_path):
    levels = "</pre><script>1</script>", r"$\x{$ 北"
    point = "[[scenario]]\npositives = 5\nnegatives = 20\nauc = [0.9, 0.6]\n"
    point += "levels = {{ '<i>' = '{}' }}\n"
    study = tmp_path / "study.toml"
    study.write_text("replicates = 9\n" + "".join(map(point.format, levels)), "utf-8")
    page = report(fr.run(study, tmp_path / "a&lt;b;c.h5").path)
    assert not {"script", "i"} & set(page.tags)
    assert all(text in page.text for text in (*levels, "<i>", "a&lt;b;c.h5"))
    drawn = [ElementTree.fromstring(svg) for svg in page.files("image/svg+xml")]
    assert levels[1] in "".join(drawn[0].itertext())


@pytest.mark.slow
@pytest.mark.parametrize("stop_after", [0, 1])
def test_an_unfinished_study_says_so(report, tmp_path, stop_after):
    def progress(done, total):
        if done >= stop_after:
            raise KeyboardInterrupt

    study = fr.Study.read("paper").replace(replicates=2000)
    with pytest.raises(KeyboardInterrupt):
        fr.run(study, tmp_path / "out.h5", progress=progress, threads=1)
    page = report(tmp_path / "out.h5")
    assert "Unfinished" in page.text
    assert ("there is no answer" in page.text) == (stop_after == 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fusers": []}, "no fusers"),
        ({"fusers": ["avg"], "bins": None}, "one fuser"),
        ({"keep": "summary", "metrics": ["tpr@0.1", "tpr@0.5"], "bins": "log:5"}, "Pseudo-ROC"),
        ({"replicates": 1}, "no error estimate"),
    ],
)
def test_any_study_has_a_report(report, tmp_path, options, words):
    study = fr.Study([fr.Scenario(5, 20, [0.9, 0.6])], **{"replicates": 9, "seed": 1} | options)
    assert words in report(fr.run(study, tmp_path / "out.h5").path).text


@pytest.mark.slow
def test_a_large_study_gives_a_bounded_page(report, tmp_path):
    design = {"positives": list(range(2, 42)), "negatives": list(range(2, 42)), "auc": 0.8}
    study = fr.Study(design=design | {"models": 2}, replicates=4, bins=None, seed=1)
    page = report(fr.run(study, tmp_path / "out.h5").path)
    assert "Only the first 300 rows" in page.text
    assert page.tags.count("li") <= 10
    assert (tmp_path / "report.html").stat().st_size < 2e6


def test_nothing_is_replaced_unasked(grid, cli, tmp_path):
    (tmp_path / "old.html").write_text("precious")
    assert "--overwrite" in cli("report", grid.path, "-o", tmp_path / "old.html")[2]
    assert "is the results file" in cli("report", grid.path, "-o", grid.path, "--overwrite")[2]
    assert ((tmp_path / "old.html").read_text(), grid.complete) == ("precious", True)


@pytest.mark.slow
def test_the_answer_leads_with_a_factor_that_changes_the_winner(tmp_path, report):
    design = {"observations": 1000, "prevalence": [0.01, 0.02], "auc": 0.9, "good_fraction": 0.6}
    design |= {"models": 5, "correlation": [0, 0.3, 0.6]}
    page = report(fr.run(fr.Study(design=design, replicates=300, seed=1), tmp_path / "a.h5").path)
    assert "depends on correlation." in page.text
    assert "At correlation = 0, minavg is best" in page.text


@pytest.mark.slow
def test_a_study_of_equal_fusers_finds_no_winner(tmp_path, report):
    design = {"positives": 20, "negatives": range(100, 164), "auc": 0.5, "models": 3}
    study = fr.Study(design=design, replicates=30, bins=None, seed=1)
    page = report(fr.run(study, tmp_path / "a.h5").path)
    assert "At 64 of 64 levels it is too close to call" in page.text
    assert "depends on" not in page.text


@pytest.mark.slow
@pytest.mark.parametrize("family", ["empirical", "resampled"])
@pytest.mark.parametrize("listed", [False, True])
def test_observed_scores_are_left_out(tmp_path, report, family, listed):
    scores = {"positive": [[7.12345, 2], [3, 4]], "negative": [[1, 5.12345], [2, 0], [0, 1]]}
    point = {"positives": 5, "negatives": 20, "scores": scores, "family": family}
    study = fr.Study([point], replicates=9) if listed else fr.Study(design=point, replicates=9)
    page = report(fr.run(study, tmp_path / "a.h5").path)
    (offered,) = page.files("application/toml")
    assert not re.search(r"12345|segments", page.text + offered.decode())
    assert "leaves out the observed scores" in page.text


@pytest.mark.slow
def test_rank_distributions_of_the_models_and_the_counted_fusers(tmp_path, report):
    study = fr.Study([fr.Scenario(5, 995, [0.9, 0.6])], replicates=50, fused_counts=True, seed=1)
    results = fr.run(study, tmp_path / "a.h5")
    page = report(results.path)
    median, most = results[0].rank_quantiles([0.5, 0.9])[:, -1]
    assert f"minavg{median:.0f}{most:.0f}" in page.text
    recall = "".join(ElementTree.fromstring(page.files("image/svg+xml")[-1]).itertext())
    assert all(name in recall for name in ("within that rank", "model 2", "minavg"))


@pytest.mark.slow
def test_listed_scenarios_are_reported_by_the_factors_that_their_author_varied(tmp_path, report):
    scenarios = [
        fr.Scenario(observations=size, prevalence=share, auc=np.linspace(0.6, 0.9, models) ** 1.1)
        for size in (500, 2000)
        for share in (0.01, 0.03, 0.3)
        for models in (2, 20)
    ]
    results = fr.run(fr.Study(scenarios, replicates=30, seed=1), tmp_path / "a.h5")
    assert len(results.winners(["prevalence", "observations"])) == 6
    found = re.findall(r"Best fuser by (\w+?)(?=\1)", report(results.path).text.replace("\n", ""))
    assert found == ["prevalence", "observations", "models"]
