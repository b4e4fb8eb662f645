"""Damage is found, and what users add with h5py is not damage."""

import os
import shutil

import h5py
import numpy as np
import pytest

import fastrank as fr
from fastrank._store import disk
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


@pytest.mark.slow
def test_no_flipped_bit_changes_what_is_read(tmp_path):
    path = fr.run(STUDY, tmp_path / "out.h5").path
    right, refused = everything(path), 0
    for place in flips(path, range(0, path.stat().st_size, 67)):
        try:
            assert everything(path) == right, place
        except fr.InputError:
            refused += 1
    assert refused > 100


@pytest.mark.slow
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


def test_references_and_second_names_still_lead_to_the_same_objects(tmp_path):
    path = fr.run(STUDY, tmp_path / "out.h5").path
    record = np.dtype([("what", h5py.ref_dtype), ("weight", "f8")])
    with h5py.File(path, "r+") as file:
        file["notes/data"] = np.arange(10)
        data, values = file["notes/data"], file["values"]
        file["alias"], file["notes/again"] = values, data
        file.create_dataset("links", data=[data.ref, values.ref], dtype=h5py.ref_dtype)
        file["notes/records"] = np.array([(values.ref, 2.5)], record)
        file["notes"].attrs["about"] = values.ref
        data.attrs.create("several", [data.ref, file["notes"].ref], dtype=h5py.ref_dtype)
        file.attrs["part"] = data.regionref[2:5]
    fr.run(STUDY.replace(replicates=40), path)
    with h5py.File(path) as file:
        data, values = file["notes/data"], file["values"]
        assert (file["alias"], file["notes/again"]) == (values, data)
        assert [file[link] for link in file["links"]] == [data, values]
        assert (
            file[file["notes/records"][0]["what"]] == file[file["notes"].attrs["about"]] == values
        )
        assert [file[link] for link in data.attrs["several"]] == [data, file["notes"]]
        assert file[file.attrs["part"]][file.attrs["part"]].tolist() == [2, 3, 4]


@pytest.mark.parametrize("more", [{"replicates": 40}, {"metrics": ["ap", "mrr"]}])
def test_what_cannot_be_carried_over_is_refused_before_any_work(tmp_path, more):
    path = fr.run(STUDY, tmp_path / "out.h5").path
    with h5py.File(path, "r+") as file:
        file.attrs["part"] = file["values"].regionref[2:5]
    before = path.read_bytes()
    with pytest.raises(fr.InputError, match="region reference points into /values"):
        fr.run(STUDY.replace(**more), path, progress=pytest.fail)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


@pytest.mark.parametrize("name", ["file_id", "moments"])
def test_a_dataset_that_was_repacked_as_compact_is_named(tmp_path, name):
    path = fr.run(STUDY, tmp_path / "out.h5").path
    compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    compact.set_layout(h5py.h5d.COMPACT)
    with h5py.File(path, "r+") as file:
        file.create_dataset(name, data=file.pop(name)[()], dcpl=compact)
    with pytest.raises(fr.InputError, match="h5repack -l CONTI"):
        fr.load(path)


@pytest.mark.skipif(os.name != "posix", reason="has no such modes")
@pytest.mark.parametrize("more", [{"replicates": 40}, {"metrics": ["ap", "mrr"]}])
def test_a_private_file_is_never_written_to_a_public_one(tmp_path, monkeypatch, more):
    path, write, modes = fr.run(STUDY, tmp_path / "out.h5").path, disk.write, set()
    path.chmod(0o600)

    def watched(file, *rest):
        modes.add(os.fstat(file.fileno()).st_mode & 0o777)
        write(file, *rest)

    monkeypatch.setattr(disk, "write", watched)
    fr.run(STUDY.replace(**more), path)
    assert modes == {path.stat().st_mode & 0o777} == {0o600}
