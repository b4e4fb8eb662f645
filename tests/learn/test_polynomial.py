import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score

import fastrank as fr
from fastrank.learn import PolynomialNetworkClassifier
from fastrank.learn._polynomial_nodes import Network, pare


def refit_at_every_step(design, target, price):
    def fit(terms):
        weights = np.zeros(design.shape[1])
        weights[terms] = np.linalg.lstsq(design[:, terms], target)[0]
        return np.mean((design @ weights - target) ** 2), weights

    terms = list(range(design.shape[1]))
    while len(terms) > 1:
        fewer = min(
            ([t for t in terms if t != gone] for gone in terms[1:]), key=lambda t: fit(t)[0]
        )
        if fit(fewer)[0] - fit(terms)[0] >= price:
            break
        terms = fewer
    return fit(terms)


def test_paring_matches_refitting_at_every_step():
    rng = np.random.default_rng(0)
    designs = rng.normal(size=(30, 50, 7)) + rng.normal(size=(30, 50, 1))
    designs[:, :, 0] = 1
    target = rng.normal(size=50)
    weights, explained = pare(designs.mT @ designs / 50, target @ designs / 50, 0.02)
    assert len(set(np.count_nonzero(weights, axis=1))) > 2
    for design, ours, gain in zip(designs, weights, explained, strict=True):
        error, expected = refit_at_every_step(design, target, 0.02)
        np.testing.assert_allclose(ours, expected, atol=1e-6)
        assert np.mean(target**2) - gain == pytest.approx(error, abs=1e-6)


def test_one_node_recovers_a_cubic_and_nothing_else():
    X = np.random.default_rng(0).normal(size=(300, 6))
    network = Network(X, X[:, 1] * X[:, 4] + 0.5 * X[:, 4] ** 3, 1.0, 4, 8)
    best = network.nodes[0]
    assert (len(network.criteria), network.used_features()) == (2, [1, 4])
    assert best.powers.tolist() == [[0, 0], [1, 1], [0, 3]]
    np.testing.assert_allclose(best.weights, [0, 1, 0.5], atol=1e-6)


def test_layers_grow_to_reach_what_one_node_cannot():
    X, fresh = np.random.default_rng(0).uniform(-1.7, 1.7, (2, 500, 6))
    target, truth = (x[:, 0] * x[:, 1] + x[:, 2] ** 2 - 1 for x in (X, fresh))
    deep, flat = (Network(X, target, 1.0, 4, layers) for layers in (8, 1))
    assert 2 < len(deep.criteria) < 9
    assert (np.diff(deep.criteria) < 0).all()
    assert np.mean((deep(fresh) - truth) ** 2) < 0.02 < 0.5 < np.mean((flat(fresh) - truth) ** 2)


def test_the_criterion_is_the_error_plus_a_price_for_each_coefficient():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 5))
    target = X.sum(axis=1) + rng.normal(0, 0.1, 400)
    network = Network(X, target, 2.0, 4, 8)
    line = LinearRegression().fit(X, target).predict(X)
    np.testing.assert_allclose(network(X), line, atol=1e-5)
    expected = np.mean((line - target) ** 2) + 5 * 2.0 / 400
    assert network.criteria[1:] == pytest.approx([expected], abs=1e-6)


def test_a_high_penalty_leaves_the_class_shares():
    X, y = load_wine(return_X_y=True)
    network = PolynomialNetworkClassifier(penalty=1000).fit(X, y)
    np.testing.assert_allclose(network.predict_proba(X[:1])[0], np.bincount(y) / len(y))
    assert not network.feature_importances_.any()


def test_classifies_wine_among_constant_binary_and_repeated_columns():
    X, y = load_wine(return_X_y=True)
    X = np.column_stack([X, np.ones(len(X)), X[:, 0] > 13, X[:, 6]])
    assert cross_val_score(PolynomialNetworkClassifier(), X, y).mean() > 0.9


def test_does_not_know_where_outputs_explode_or_vanish():
    X, y = load_wine(return_X_y=True)
    network = PolynomialNetworkClassifier().fit(X, y)
    assert network.accepts(X).mean() > 0.98
    assert not network.accepts(X * 1e100).any()
    np.testing.assert_allclose(network.predict_proba(X * 1e100).sum(axis=1), 1)

    strays = X.mean(axis=0) + 2 * X.std(axis=0) * np.random.default_rng(0).normal(size=(3000, 13))
    outputs = network.outputs(strays)
    exploded, vanished = abs(outputs).max(axis=1) > 1000, outputs.clip(0, 1).sum(axis=1) < 0.1
    assert (exploded & ~vanished).any()
    assert (vanished & ~exploded).any()
    np.testing.assert_array_equal(network.accepts(strays), ~(exploded | vanished))


def test_limits():
    with pytest.raises(fr.InputError, match="rescale"):
        PolynomialNetworkClassifier().fit([[0], [1e200]], [0, 1])
    with pytest.raises(fr.InputError, match="limit of 500"):
        PolynomialNetworkClassifier().fit(np.zeros((2, 501)), [0, 1])
