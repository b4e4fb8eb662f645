"""Growing one polynomial network, for one numeric target."""

from typing import NamedTuple

import numpy as np

from ..kernels._arrays import F64s
from ._base import Indices

#: A pair node's terms, as the powers of its two inputs: 1, a, b, a², b², ab, a³, b³.
_A, _B = np.array([(0, 0), (1, 0), (0, 1), (2, 0), (0, 2), (1, 1), (3, 0), (0, 3)]).T
#: Keeps collinear terms, such as a binary input's powers, solvable until they are pared away.
_RIDGE = 1e-8


class Node(NamedTuple):
    """A polynomial in some signals: first the features, then the earlier nodes' outputs."""

    inputs: Indices  # (inputs,)
    powers: Indices  # (terms, inputs)
    weights: F64s  # (terms,)

    def __call__(self, signals: list[F64s]) -> F64s:
        """The node's output for each row."""
        total = np.zeros(len(signals[0]))
        for weight, powers in zip(self.weights.tolist(), self.powers.tolist(), strict=True):
            term = weight
            for signal, power in zip(self.inputs.tolist(), powers, strict=True):
                for _ in range(power):
                    term = term * signals[signal]
            total += term
        return total


def pare(gram: F64s, cross: F64s, price: float) -> tuple[F64s, F64s]:
    """Fit many least-squares problems, and pare each by reverse elimination.

    `gram` (problems, terms, terms) and `cross` (problems, terms) hold the mean products of the
    terms with each other and with the target. While a term lowers the mean squared error by less
    than `price`, the least useful goes; the first, the constant, stays. Returns the weights,
    0 for a term that went, and the part of the target's mean square that they explain.
    """
    terms = np.arange(cross.shape[1])
    ridged = gram.copy()
    ridged[:, terms, terms] += _RIDGE * (1 + gram[:, terms, terms])
    inverse = np.linalg.inv(ridged)
    weights = np.einsum("pij,pj->pi", inverse, cross)
    kept = np.ones(weights.shape, bool)
    live = np.arange(len(weights))
    while live.size:
        worth = np.full((len(live), len(terms)), np.inf)
        diagonal = inverse[live[:, None], terms, terms]
        np.divide(weights[live] ** 2, diagonal, out=worth, where=kept[live] & (terms > 0))
        going = worth.min(axis=1) < price
        live, term = live[going], worth.argmin(axis=1)[going]
        # Dropping a term is a rank-one change to the inverse, so nothing is solved again.
        column = inverse[live, :, term]
        ratio = column / inverse[live, term, term][:, None]
        weights[live] -= ratio * weights[live, term][:, None]
        inverse[live] -= ratio[:, :, None] * column[:, None, :]
        kept[live, term] = False
    weights[~kept] = 0
    return weights, (weights * cross).sum(axis=1)


def _pair_fits(columns: F64s, fresh: int, target: F64s, price: float) -> tuple[Indices, F64s, F64s]:
    """Fit a node to each pair of `columns` (signals, rows) with one among the last `fresh`."""
    count, size = columns.shape
    powers = np.ones((2 * _A.max() + 1, count, size))
    for power in range(1, len(powers)):
        powers[power] = powers[power - 1] * columns
    # Every entry of every pair's normal equations is a mean of a^i b^j: one matrix product.
    moments = powers.reshape(-1, size) @ powers[:, -fresh:].reshape(-1, size).T / size
    moments = moments.reshape(len(powers), count, len(powers), fresh)
    # A lone signal has no partner, so it pairs with itself.
    a, b = np.nonzero(np.arange(count)[:, None] < np.arange(count - fresh, count) + (count == 1))
    gram = moments[_A[:, None] + _A, a[:, None, None], _B[:, None] + _B, b[:, None, None]]
    low = powers[: _A.max() + 1]
    mixed = (low * target).reshape(-1, size) @ low[:, -fresh:].reshape(-1, size).T / size
    cross = mixed.reshape(len(low), count, len(low), fresh)[_A, a[:, None], _B, b[:, None]]
    return np.column_stack([a, b + count - fresh]), *pare(gram, cross, price)


def _trimmed(inputs: Indices, powers: Indices, weights: F64s) -> Node:
    """A node without the terms that were pared away, or the inputs that they alone used."""
    kept = (weights != 0) | ~powers.any(axis=1)
    used = powers[kept].any(axis=0)
    return Node(inputs[used], powers[kept][:, used], weights[kept])


class Network:
    """Layers of nodes, grown while the predicted squared error falls.

    That criterion is Barron's: the mean squared error, plus a price for every coefficient that
    the output depends on. The features and the target must be standardised.
    """

    def __init__(self, X: F64s, target: F64s, penalty: float, width: int, max_layers: int) -> None:
        size, self.features = X.shape
        self.nodes: list[Node] = []
        #: The criterion of a constant, and then after each layer.
        self.criteria = [float(np.mean(target**2))]
        self._needs: list[frozenset[int]] = [frozenset()] * self.features
        self._output: int | None = None
        # Twice the prior error variance over the rows, that variance being half the target's.
        price = penalty / size

        signals = list(np.ascontiguousarray(X.T))
        fresh = list(range(self.features))
        for layer in range(max_layers):
            inputs = np.array([*range(self.features), *fresh] if layer else fresh)
            columns = np.array([signals[index] for index in inputs])
            ranked = self._candidates(columns, inputs, len(fresh), target, price, width)
            if ranked[0][0] >= self.criteria[-1] - _RIDGE:
                break
            self.criteria.append(ranked[0][0])
            self._output = len(signals)
            fresh = list(range(len(signals), len(signals) + len(ranked)))
            for _, node in ranked:
                self._needs.append(self._ancestors(node) | {len(self.nodes)})
                self.nodes.append(node)
                signals.append(node(signals))

    def _ancestors(self, node: Node) -> frozenset[int]:
        return frozenset().union(*(self._needs[signal] for signal in node.inputs))

    def _candidates(
        self, columns: F64s, inputs: Indices, fresh: int, target: F64s, price: float, width: int
    ) -> list[tuple[float, Node]]:
        """The next layer's best nodes with their criteria, the best first."""
        pairs, weights, explained = _pair_fits(columns, fresh, target, price)
        alone = explained - price * np.count_nonzero(weights, axis=1)
        powers = np.column_stack([_A, _B])
        fits = [
            (explained[index], _trimmed(inputs[pairs[index]], powers, weights[index]))
            for index in np.argsort(-alone, kind="stable")[: 4 * width]
        ]
        # One more node is linear in all the inputs, which pairs would take many layers to match.
        design = np.vstack([np.ones(len(target)), columns])
        gram, cross = design @ design.T / len(target), design @ target / len(target)
        (weights,), (explained,) = pare(gram[None], cross[None], price)
        fits.append(
            (explained, _trimmed(inputs, np.eye(len(design), dtype=np.intp)[:, 1:], weights))
        )

        distinct = {}  # Paring can reduce several pairs to the same node.
        for explained, node in fits:
            used = [node, *(self.nodes[index] for index in self._ancestors(node))]
            terms = sum(len(each.weights) for each in used) - 1
            criterion = float(self.criteria[0] - explained + price * terms)
            distinct[node.inputs.tobytes(), node.powers.tobytes()] = criterion, node
        return sorted(distinct.values(), key=lambda fit: fit[0])[:width]

    def __call__(self, X: F64s) -> F64s:
        """The output for each row. Far from the training rows it may be infinite or NaN."""
        if self._output is None:
            return np.zeros(len(X))
        signals = list(np.ascontiguousarray(X.T))
        needed = self._needs[self._output]
        for index, node in enumerate(self.nodes):
            signals.append(node(signals) if index in needed else signals[0])
        return np.asarray(signals[self._output])

    def used_features(self) -> list[int]:
        """The features that the output depends on."""
        needed = () if self._output is None else self._needs[self._output]
        inputs = {int(signal) for index in needed for signal in self.nodes[index].inputs}
        return sorted(signal for signal in inputs if signal < self.features)
