import contextlib
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest

import fastrank as fr
from fastrank._store.format import FORMAT_VERSION
from tests.conftest import ROOT
from tests.simulation.test_simulate import assert_same
from tests.store.checks import committed

DESIGN = {"positives": [2, 5], "negatives": 20, "auc": 0.8, "models": 3}
STUDY = fr.Study(design=DESIGN, replicates=50, seed=1, metrics=["ap"])


@pytest.fixture
def path(tmp_path):
    return fr.run(STUDY, tmp_path / "out.h5").path


def reported(study, path):
    calls = []
    fr.run(study, path, progress=lambda *call: calls.append(call))
    return calls


def interrupt(study, path):
    def stop(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
        patch.setattr("fastrank._simulation.tasks._TASK_BYTES", 1000)
        fr.run(study, path, progress=stop)


def test_a_finished_file_is_left_alone(path):
    before = path.read_bytes()
    assert reported(STUDY.replace(seed=None), path) == [(100, 100)]
    assert path.read_bytes() == before


def test_more_replicates_and_points_reuse_what_is_done(path):
    wider = fr.Study(design=DESIGN | {"auc": [0.7, 0.8]}, replicates=80, metrics=["ap"])
    calls = reported(wider, path)
    assert (calls[0], calls[-1]) == ((100, 320), (320, 320))
    assert committed(path) == [80] * 4
    assert fr.load(path).factors == {"positives": [2, 5], "auc": [0.7, 0.8]}


def test_added_columns_replace_the_old_file_only_when_they_are_done(path):
    old, before = list(fr.load(path)), path.read_bytes()
    more = STUDY.replace(fusers=["likelihood", *STUDY.fusers], metrics=["tpr@0.1", "ap"], seed=None)
    interrupt(more, path)
    assert path.read_bytes() == before
    assert reported(more, path)[0][0] > 0
    assert committed(path) == [50, 50]
    for was, now in zip(old, fr.load(path), strict=True):
        np.testing.assert_array_equal(np.delete(now.metric("ap"), 3, 1), was.metric("ap"))


@pytest.mark.parametrize("options", [{}, {"keep": "summary", "ties": "random"}])
def test_another_order_of_columns_is_measured_again(tmp_path, options):
    fusers = ["min", "likelihood", "avg", "likelihood(auc=0.7)"]
    study = STUDY.replace(fusers=fusers, metrics=["ap", "tpr@0.1"], fused_counts=True, **options)
    path = fr.run(study, tmp_path / "out.h5").path
    turned = study.replace(fusers=[fusers[k] for k in (3, 2, 0, 1)], metrics=["tpr@0.1", "ap"])
    assert fr.run(turned.replace(replicates=60), path).fusers == turned.fusers
    assert committed(path) == [60, 60]


def test_an_unfinished_extension_is_enlarged_and_never_dropped_unasked(path, cli):
    more = STUDY.replace(fusers=[*STUDY.fusers, "max"], replicates=80)
    extension = path.with_name("out.h5.extending")
    interrupt(more, path)
    begun = sum(committed(extension))
    assert begun
    assert str(extension) in cli("summary", path)[2]
    with pytest.raises(fr.InputError, match=r"80 replicates, more than 60.*unfinished extension"):
        fr.run(more.replace(replicates=60), path)
    fr.run(STUDY.replace(replicates=60), path)
    assert reported(more.replace(replicates=90), path)[0] == (begun, 180)
    assert committed(path) == [90, 90]
    assert [file.name for file in path.parent.iterdir()] == ["out.h5"]


@pytest.mark.parametrize("bad", [{"overwrite": True, "progress": True}, {"overwrite": "no"}])
def test_a_bad_argument_replaces_nothing(path, bad):
    with pytest.raises(fr.InputError, match=[*bad][-1]):
        fr.run(STUDY.replace(seed=2), path, **bad)
    assert committed(path) == [50, 50]


def test_the_results_never_replace_their_study(tmp_path, cli):
    (study := tmp_path / "study.toml").write_text(STUDY.text)
    assert "is the study file" in cli("run", study, "-o", study, "--overwrite")[2]
    assert study.read_text() == STUDY.text


def test_published_figures_can_be_added_to_a_finished_file(path):
    study = path.with_name("study.toml")
    study.write_text(STUDY.text + '[published]\n"avg - min" = { positives = 0.5 }\n')
    assert reported(study, path) == [(100, 100)]
    row = fr.load(path).correlations()[0]
    assert (row.ranker, row.versus, row.published) == ("min", "avg", -0.5)


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ('[published]\n"min-avg" = { positives = 0.5 }', "two of the fusers"),
        ('[published]\n"min - avg" = { positive = 0.5 }', "the factors are"),
        ("ties = 'random'", "top of the file"),
    ],
)
def test_lines_that_would_be_ignored_or_misplaced_are_named(tmp_path, ending, message):
    (study := tmp_path / "study.toml").write_text(STUDY.text + ending)
    with pytest.raises(fr.InputError, match=message):
        fr.Study.read(study)


def test_a_resumed_run_uses_the_constants_in_the_file(tmp_path, monkeypatch):
    study = fr.Study([fr.Scenario(5, 20, 0.8, family="exponential")], replicates=200, seed=1)
    interrupt(study, tmp_path / "out.h5")
    assert 0 < fr.load(tmp_path / "out.h5").progress < 1
    with monkeypatch.context() as patch:
        patch.setattr("fastrank._model.curves.Exponential.constants", None)
        fr.run(study.replace(replicates=300), tmp_path / "out.h5")
        fr.run(study.replace(replicates=300, metrics=["ap"]), tmp_path / "out.h5")
    assert committed(tmp_path / "out.h5") == [300]


def test_an_unfinished_file_summarises_what_it_has(tmp_path, cli):
    interrupt(STUDY, tmp_path / "out.h5")
    results = fr.load(tmp_path / "out.h5")
    assert not results.complete
    assert results[1].model_auc.shape == (0, 3)
    assert {row.point for row in results.summary()} == {0}
    assert [row.points for row in results.winners()] == [1]
    assert f"{results[0].replicates}.0% done" in cli("summary", results.path)[1]


@pytest.mark.parametrize(
    ("study", "named"),
    [
        (STUDY.replace(seed=2), "seed 1, not 2"),
        (STUDY.replace(ties="random"), "tie rule 'midrank', not 'random'"),
        (STUDY.replace(bins=4, keep="summary"), "bins 'ranks', not 4; keep 'all'"),
        (STUDY.replace(replicates=10), "50 replicates, more than 10"),
        (STUDY.replace(fusers=["min", "max"]), r"fusers that this study lacks \(avg, minavg\)"),
        (STUDY.replace(metrics=[]), r"metrics that this study lacks \(ap\)"),
        (
            fr.Study(design=DESIGN | {"positives": 2}, replicates=50, metrics=["ap"]),
            "1 design point",
        ),
    ],
)
def test_other_differences_are_named_and_need_overwrite(path, study, named):
    before = path.read_bytes()
    with pytest.raises(fr.InputError, match=f"{named}.*--overwrite"):
        fr.run(study, path)
    assert path.read_bytes() == before
    fr.run(study, path, overwrite=True)
    assert committed(path) == [study.replicates] * len(study)


def test_another_stream_version_can_be_read_but_not_resumed(path):
    with h5py.File(path, "r+") as file:
        file.attrs["stream_version"] = 0
    assert fr.load(path).complete
    with pytest.raises(fr.InputError, match="stream version 0, not 1"):
        fr.run(STUDY, path)


def newer(path):
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = FORMAT_VERSION + 1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "is truncated"),
        (lambda path: path.write_bytes(path.read_bytes()[:300]), "is truncated"),
        (lambda path: path.write_text("my notes"), "not a fastrank results file"),
        (lambda path: path.write_text(""), "not a fastrank results file"),
        (lambda path: h5py.File(path, "w").close(), "not a fastrank results file"),
        (newer, f"newer format version {FORMAT_VERSION + 1}"),
    ],
)
def test_files_that_are_not_ours_are_named_and_left_alone(path, spoil, message):
    spoil(path)
    before = path.read_bytes()
    for use in (fr.load, lambda path: fr.run(STUDY, path)):
        with pytest.raises(fr.InputError, match=message):
            use(path)
    assert path.read_bytes() == before


def test_a_second_writer_in_the_same_process_is_refused(tmp_path):
    path, refusals = tmp_path / "out.h5", []

    def intrude(done, total):
        with ThreadPoolExecutor(1) as pool:
            refusals.append(pool.submit(fr.run, STUDY, path, overwrite=True).exception())

    fr.run(STUDY, path, progress=intrude)
    assert all("another run is writing" in str(refusal) for refusal in refusals)
    assert committed(path) == [50, 50]


def test_an_open_notebook_blocks_nothing_and_is_told_of_a_replacement(path):
    results = pickle.loads(pickle.dumps(fr.load(path)))
    with h5py.File(path):
        assert_same(results[-1], results[:][1])
        fr.run(STUDY.replace(replicates=60), path)
    with pytest.raises(fr.InputError, match="load it again"):
        results[0]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["1-rows", "1-sums", "2-ranks", "2-sums", "3-ranks", "4-ranks"])
def test_released_formats_open_reproduce_and_extend(tmp_path, name):
    """These files pin the formats and the streams. They must never be written again."""
    path = shutil.copy(ROOT / "tests" / "files" / f"format{name}.h5", tmp_path)
    (study := tmp_path / "study.toml").write_text(fr.load(path).study_text)
    (count,) = set(committed(path))
    assert count == (4 if name.startswith("1") else 20)
    before = Path(path).read_bytes()
    assert fr.run(study, path).complete
    assert Path(path).read_bytes() == before
    fr.run(fr.Study.read(study).replace(replicates=count + 3), path)
    assert set(committed(path)) == {count + 3}


def test_a_released_file_that_mixes_methods_opens_whole():
    """It must never be written again either."""
    results = fr.load(ROOT / "tests" / "files" / "format3-mixed.h5")
    assert (results.methods, results.skipped) == (["dense", "thinned"], 1)
    for result in results:
        ranks, size = result.positive_ranks, result.scenario.observations
        assert result.rank_edges[-1] == size + 1
        aucs = 1 - (ranks.mean(2) - (ranks.shape[2] + 1) / 2) / result.scenario.negatives
        np.testing.assert_allclose(aucs, result.metric("auc"), 0, 1e-9)
        means = [row.mean for row in result.summary() if row.metric == "auc"]
        np.testing.assert_allclose(means, aucs.mean(0), 0, 1e-9)


def test_damaged_texts_of_format_1_are_refused_before_hdf5_reads_them(tmp_path):
    """HDF5 would hang on the hole in its heap, and crash on the wrong type."""
    whole = (ROOT / "tests" / "files" / "format1-rows.h5").read_bytes()
    for place, patch in (whole.index(b"GCOL") + 40, bytes(64)), (849, b"\5"):
        (tmp_path / "a.h5").write_bytes(whole[:place] + patch + whole[place + len(patch) :])
        with pytest.raises(fr.InputError, match=r"damaged|not a fastrank"):
            fr.load(tmp_path / "a.h5")


def test_a_stored_scenario_keeps_its_method_and_new_ones_get_their_own(tmp_path, cli):
    small, large = fr.Scenario(3, 50, [0.9, 0.8]), fr.Scenario(3, 10**9, [0.99, 0.98])
    options = {"fusers": ["min"], "replicates": 32, "seed": 1}
    path = fr.run(fr.Study([small], method="lattice", **options), tmp_path / "out.h5").path
    with pytest.raises(fr.InputError, match="method 'lattice', not 'dense'"):
        fr.run(fr.Study([small], method="dense", **options), path)
    results = fr.run(fr.Study([small, large], **options | {"replicates": 48}), path)
    assert results.methods == [result.method for result in results] == ["lattice", "thinned"]
    assert committed(path) == [48, 48]
    assert [len(result.rank_edges) for result in results] == [54, 101]
    assert {row.point: row.method for row in results.summary()} == {0: "lattice", 1: "thinned"}
    assert "lattice for 1 point and thinned for 1 point" in cli("summary", path)[1]


def test_ranks_past_32_bits_are_stored(tmp_path):
    scenario = fr.Scenario(3, 10**12 - 3, [0.6, 0.7])
    options = {"fusers": ["avg"], "replicates": 16, "keep": "ranks", "bins": [1, 10**11], "seed": 1}
    (stored,) = fr.run(fr.Study([scenario], **options), tmp_path / "out.h5")
    assert stored.positive_ranks.max() > 2**32
    np.testing.assert_array_equal(
        stored.positive_ranks, fr.simulate(scenario, **options).positive_ranks
    )
    late = (stored.positive_ranks[:, :2] >= 10**11).sum((0, 2))
    np.testing.assert_array_equal(stored.positive_counts[:, 1], late)
