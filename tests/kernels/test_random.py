import hashlib

import numba
import numpy as np
import pytest
from scipy import stats

import fastrank as fr
from fastrank.kernels import _random
from tests import naive


@numba.njit
def block(key, position, stream, replicate):
    first = _random.random_words(key, position, stream, replicate, 0)
    return first, _random.random_words(key, position, stream, replicate, 1)


@numba.njit
def vector_words(size, key, stream, replicate):
    out = np.empty(size, np.uint32)
    _random.fill_words(out, 0, key, stream, replicate)
    return out


@numba.njit
def transform(words):
    out = words.copy()
    _random.words_to_normals(out)
    return out.view(np.float32)


@numba.njit
def normals(size, key, stream, replicate):
    out = np.empty(size, np.uint32)
    _random.fill_normals(out, size, key, stream, replicate)
    return out.view(np.float32)


@numba.njit
def priorities(replicates, indices):
    out = np.empty((replicates, indices.size), np.uint64)
    for replicate in range(replicates):
        salt = _random.tie_salt(np.uint64(1), 0, replicate)
        for i, index in enumerate(indices):
            out[replicate, i] = _random.tie_priority(salt, index)
    return out


# Random123's known-answer vectors for philox4x32-10.
@pytest.mark.parametrize(
    ("counter", "key", "answer"),
    [
        ((0, 0, 0, 0), (0, 0), (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)),
        ((2**32 - 1,) * 4, (2**32 - 1,) * 2, (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)),
        (
            (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344),
            (0xA4093822, 0x299F31D0),
            (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1),
        ),
    ],
)
def test_philox_known_answers(counter, key, answer):
    address = key[0] | key[1] << 32, counter[0], counter[1], counter[2] | counter[3] << 32
    words = np.array(block(*map(np.uint64, address)), "<i8").view("<u4")
    assert tuple(words) == answer == naive.philox(counter, key)


def test_vector_philox_follows_the_documented_layout():
    key, stream, replicate = 0x0123456789ABCDEF, 3, 2**33 + 5
    expected = naive.words(2112, key, stream, replicate)
    np.testing.assert_array_equal(vector_words(2112, np.uint64(key), stream, replicate), expected)
    np.testing.assert_array_equal(
        normals(2112, np.uint64(key), stream, replicate), transform(expected)
    )


def test_the_normal_transform_has_its_stated_error_and_cut_off():
    rng = np.random.default_rng(1)
    words = rng.integers(2**32, size=(2**16, 2, 16), dtype=np.uint32)
    words[:2048, 0] >>= rng.integers(32, size=(2048, 16), dtype=np.uint32)  # The far tail.
    words[2048:4096, 0] = ~words[:2048, 0]  # Radii near zero.
    words[0, 0], words[0, 1] = 0, np.arange(16)
    found = transform(words.ravel())
    assert np.abs(found - naive.normals(words.ravel())).max() < 1.5e-6
    assert np.abs(found).max() == pytest.approx(np.sqrt(64 * np.log(2)), abs=1e-6)  # 6.66


def test_normals_are_normal_and_independent():
    first = normals(2**20, np.uint64(9), 0, 0).astype(float)
    assert stats.kstest(first, "norm").pvalue > 1e-3
    assert stats.kstest(first * 1.02, "norm").pvalue < 1e-6
    others = (
        normals(2**20, np.uint64(9), 1, 0),
        normals(2**20, np.uint64(9), 0, 1),
        np.roll(first, 16),
    )
    for other in others:
        assert abs(np.corrcoef(first, other)[0, 1]) < 4 / 2**10
        assert abs(np.corrcoef(first**2, other**2)[0, 1]) < 4 / 2**10


@pytest.mark.parametrize("indices", [[0, 1, 2], [0, 1, 2, 3], [5, 1024, 999_999]])
def test_every_order_of_a_tie_is_equally_likely(indices):
    orders = priorities(200_000, np.array(indices, np.uint64)).argsort(1)
    _, counts = np.unique(orders @ 4 ** np.arange(len(indices)), return_counts=True)
    assert len(counts) == np.prod(range(1, len(indices) + 1))
    assert stats.chisquare(counts).pvalue > 1e-3


def test_a_scenarios_stream_is_pinned():
    """Stream version 1, from the seed to the scores, rebuilt without fastrank."""
    name = b'2007 {"positives": 20, "negatives": 980, "auc": [0.9, 0.5]}'
    key = int.from_bytes(hashlib.blake2b(name, digest_size=8).digest(), "little")
    scores = fr.sample(fr.Scenario(20, 980, [0.9, 0.5]), seed=2007, replicate=17)[1]
    for model, auc in enumerate([0.9, 0.5]):
        expected = naive.normals(naive.words(1024, key, model, 17))[:1000] / np.sqrt(2)
        expected[:20] += stats.norm.ppf(auc)
        np.testing.assert_allclose(scores[:, model], expected, rtol=0, atol=1.5e-6)
    assert _random.STREAM_VERSION == 1
