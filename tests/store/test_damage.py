"""Damage is found, and what users add with h5py is not damage."""

import shutil

import h5py
import numpy as np
import pytest

import fastrank as fr
from tests.conftest import ROOT
from tests.store.checks import committed
from tests.store.test_resume import interrupt

DESIGN = {"positives": [2, 3], "negatives": 6, "auc": 0.8, "models": 2}
STUDY = fr.Study(design=DESIGN, replicates=32, seed=1, fusers=["min", "likelihood"], metrics=["ap"])


def everything(path):
    results = fr.load(path)
    points = [
        (r.scenario, r.factors, r.metric("ap").tolist(), r.positive_counts.tolist())
        for r in results
    ]
    return repr((points, results.summary(), results.options, results.study_text, results.progress))


def flips(path, places):
    """Flip one bit at each place in turn."""
    whole, bits = path.read_bytes(), np.random.default_rng(0).integers(8, size=len(places))
    for place, bit in zip(places, bits.tolist(), strict=True):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << bit]) + whole[place + 1 :])
        yield place
    path.write_bytes(whole)


def span(path, name):
    with h5py.File(path) as file:
        first = file[name].id.get_offset()
        return range(first, first + file[name].nbytes)


def test_no_flipped_bit_changes_what_is_read(tmp_path):
    path = fr.run(STUDY, tmp_path / "out.h5").path
    right, refused = everything(path), 0
    for place in flips(path, range(0, path.stat().st_size, 67)):
        try:
            assert everything(path) == right, place
        except fr.InputError:
            refused += 1
    assert refused > 100


def test_a_marker_cannot_be_changed_unnoticed(tmp_path):
    path = fr.run(STUDY, tmp_path / "out.h5").path
    with h5py.File(path) as file:
        marker = int(file["scenarios/marker"][0])
    for wrong in (0, *(marker ^ 1 << bit for bit in range(63))):
        with h5py.File(path, "r+") as file:
            file["scenarios/marker"][0] = wrong
        for read in (lambda results: results.complete, lambda results: results[0]):
            with pytest.raises(fr.InputError, match="damaged: the marker of scenario 0"):
                read(fr.load(path))


@pytest.mark.parametrize("name", ["values", "constants", "counts", "moments"])
def test_extending_does_not_seal_damage_in(tmp_path, name):
    path = fr.run(STUDY, tmp_path / "out.h5").path
    for _ in flips(path, span(path, name)[:1]):
        before = path.read_bytes()
        with pytest.raises(fr.InputError, match=f"the {name} of scenario 0 fail their checksum"):
            fr.run(STUDY.replace(replicates=40), path)
        assert path.read_bytes() == before


def annotate(path):
    with h5py.File(path, "r+") as file:
        file.attrs.update(author="Ünal", weights=[0.5, 2.0], nothing=h5py.Empty("f4"))
        file["values"].attrs["units"] = "share"
        file["points/cost"] = [3, 4]
        file.create_dataset("notes/long", data=np.arange(5000), compression="gzip")
        file["notes"].attrs["kind"] = np.bytes_(b"private")
        file["site"] = [10, 20]
        file["site"].make_scale()
        file["points/cost"].dims[0].attach_scale(file["site"])
        file["shortcut"] = h5py.SoftLink("/notes/long")


def assert_annotated(path):
    with h5py.File(path) as file:
        assert (file.attrs["author"], file.attrs["weights"].tolist()) == ("Ünal", [0.5, 2.0])
        assert file.attrs["nothing"] == h5py.Empty("f4")
        assert (file["values"].attrs["units"], file["notes"].attrs["kind"]) == ("share", b"private")
        assert file["points/cost"][:].tolist() == [3, 4]
        assert file["points/cost"].dims[0][0].name == "/site"
        np.testing.assert_array_equal(file["shortcut"], np.arange(5000))
        assert set(file.attrs).isdisjoint({"author_", "seed_"})


def test_users_additions_survive_each_way_of_extending(tmp_path):
    path = fr.run(STUDY, tmp_path / "out.h5").path
    more = STUDY.replace(replicates=50, metrics=["ap", "tpr@0.5"])
    interrupt(more, path)
    annotate(path)  # While the extension is unfinished.
    for study in (more, more.replace(replicates=60)):
        fr.run(study, path)
        assert_annotated(path)
        assert min(committed(path)) >= 50
    assert list(tmp_path.iterdir()) == [path]


def test_additions_to_format_1_survive_even_under_a_name_that_is_now_taken(tmp_path):
    path = shutil.copy(ROOT / "tests/files/format1-rows.h5", tmp_path)
    annotate(path)
    with h5py.File(path, "r+") as file:
        file["positive_ranks"] = [7]
    (study := tmp_path / "study.toml").write_text(fr.load(path).study_text)
    fr.run(fr.Study.read(study).replace(replicates=5), path)
    assert_annotated(path)
    with h5py.File(path) as file:
        assert file["positive_ranks_"][0] == 7
