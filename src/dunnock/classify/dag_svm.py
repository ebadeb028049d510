"""A decision DAG of Gaussian-kernel SVMs, each with its own C and σ (Fagerlund 2007)."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from dunnock.arrays import Floats, Ints
from dunnock.classify.estimator import ScoringClassifier
from dunnock.classify.likeness import likeness_tree
from dunnock.classify.scorers.dag_svm import DagScorer, branch_sides
from dunnock.classify.svm.pair import Node, best_setting, deal_folds, fit_node, held_out_decisions
from dunnock.detect.base import check_ranges
from dunnock.errors import UsageError
from dunnock.parallel import map_threads
from dunnock.progress import track

COSTS = (0.25, 1.0, 4.0, 16.0, 64.0, 256.0, 1024.0)
WIDTHS = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
_PAPER_FOLDS = 10  # where it has no individuals to leave out
_Sides = tuple[list[int], list[int]]  # the classes that one SVM tells apart


class DagSvm(ScoringClassifier):
    """A scikit-learn classifier that searches C and σ for every pair of classes, leaving out whole groups.

    After `fit`, `settings_` holds (C, width) for the pairs (0, 1), (0, 2), … of `classes_`. With `hierarchy` it
    holds them for the branchings in `branches_`.

    Args:
        costs: The values of C to try.
        widths: The values of σ to try, in units of √(number of features), on features standardised for the pair.
        folds: The most folds that the search deals the groups into. With None it leaves out one at a time.
        search_rows: The search sees at most this many rows of a class, or with None all. The final SVMs see all.
        feature_weights: Weight each feature by how well it tells the pair apart.
        hierarchy: In place of the DAG, decide from the root of a tree of how alike the classes are, with one SVM for
            the two sides of each branching.
        random_state: Seeds the search's choice of rows and folds.

    Example:
        >>> DagSvm(feature_weights=True).fit(values, labels, groups=birds).predict(new_values)
    """

    def __init__(
        self,
        *,
        costs: Sequence[float] = COSTS,
        widths: Sequence[float] = WIDTHS,
        folds: int | None = 5,
        search_rows: int | None = 400,
        feature_weights: bool = False,
        hierarchy: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self.costs = costs
        self.widths = widths
        self.folds = folds
        self.search_rows = search_rows
        self.feature_weights = feature_weights
        self.hierarchy = hierarchy
        self.random_state = random_state

    def fit_scorer(self, values: Floats, targets: Ints, groups: Ints) -> DagScorer:
        costs, widths = np.unique(np.asarray(self.costs, float)), np.unique(np.asarray(self.widths, float))
        if not all(len(grid) and grid[0] > 0 and np.isfinite(grid[-1]) for grid in (costs, widths)):
            raise UsageError(f"expected positive costs and widths, got {self.costs} and {self.widths}")
        check_ranges(self, folds=(2, np.inf), search_rows=(2, np.inf))
        values, targets, groups = _in_fixed_order(values, targets, groups)
        samples = self._search_samples(targets, groups)
        self.branches_ = likeness_tree(values, targets)[0] if self.hierarchy else None

        def sample(side: list[int]) -> Ints:
            """Return the search's rows and groups for one side, whose classes share `search_rows` equally."""
            most = self.search_rows and max(2, self.search_rows // len(side))
            return np.hstack([np.stack(samples[target])[:, :most] for target in side])

        def search(pair: _Sides) -> tuple[float, float]:
            (first, first_groups), (second, second_groups) = sample(pair[0]), sample(pair[1])
            if min(len(first), len(second)) < 2 or len(costs) == len(widths) == 1:
                return costs[len(costs) // 2], widths[len(widths) // 2]
            rows, signs = _joined(first, second)
            members = np.concatenate([first_groups, second_groups])
            folds = deal_folds(signs, members, self.folds or len(members))
            decisions = held_out_decisions(values[rows], signs, folds, costs, widths, weighted=self.feature_weights)
            width, cost = best_setting(decisions, signs, members)
            return costs[cost], widths[width]

        pairs = self._sides(len(samples))
        self.settings_ = np.array(list(track(map_threads(search, pairs), "Choosing C and σ", total=len(pairs))))
        return self._fit_nodes(values, targets)

    def refit_scorer(self, values: Floats, targets: Ints, groups: Ints) -> DagScorer:
        return self._fit_nodes(*_in_fixed_order(values, targets, groups)[:2])

    def _sides(self, class_count: int) -> list[_Sides]:
        if self.branches_ is not None:
            return branch_sides(self.branches_)
        return [([first], [second]) for first, second in combinations(range(class_count), 2)]

    def _search_samples(self, targets: Ints, groups: Ints) -> list[tuple[Ints, Ints]]:
        """Choose each class's rows for the search. Return them with their groups, numbered in a random order."""
        rng = np.random.default_rng(self.random_state)
        groups = rng.permutation(groups.max() + 1)[groups]
        unused, parts = groups.max() + 1, self.folds or _PAPER_FOLDS
        samples = []
        for target in range(targets.max() + 1):
            rows = rng.permutation(np.flatnonzero(targets == target))
            # Groups take turns, so that a long recording does not crowd out the short ones.
            rows = rows[groups[rows].argsort(kind="stable")]
            turns = np.arange(len(rows)) - np.searchsorted(groups[rows], groups[rows])
            rows = rows[turns.argsort(kind="stable")[: self.search_rows]]
            members = groups[rows]
            if (members == members[0]).all():
                # No other individual to test on, so parts of this one stand in.
                members = unused + np.arange(len(rows)) % parts
                unused += parts
            samples.append((rows, members))
        return samples

    def _fit_nodes(self, values: Floats, targets: Ints) -> DagScorer:
        classes = [np.flatnonzero(targets == target) for target in range(targets.max() + 1)]

        def fit(task: tuple[_Sides, Floats]) -> Node:
            sides, (cost, width) = task
            rows, signs = _joined(*(np.concatenate([classes[target] for target in side]) for side in sides))
            node = fit_node(values[rows], signs, cost, width, weighted=self.feature_weights)
            return node._replace(support=rows[node.support])

        nodes = list(map_threads(fit, zip(self._sides(len(classes)), self.settings_, strict=True)))
        used, support = np.unique(np.concatenate([node.support for node in nodes]), return_inverse=True)
        return DagScorer(
            vectors=values[used],
            support=support.astype(np.int32),
            coefficients=np.concatenate([node.coefficients for node in nodes], dtype=np.float32),
            bounds=np.cumsum([0, *(len(node.support) for node in nodes)]),
            biases=np.array([node.bias for node in nodes]),
            centres=np.array([node.centre for node in nodes]),
            scales=np.array([node.scale for node in nodes]),
            branches=self.branches_,
        )


def _joined(first: Ints, second: Ints) -> tuple[Ints, Floats]:
    return np.concatenate([first, second]), np.repeat([-1.0, 1.0], [len(first), len(second)])


def _in_fixed_order(values: Floats, targets: Ints, groups: Ints) -> tuple[Floats, Ints, Ints]:
    """Sort the rows and number the groups by content alone, so that shuffled input gives the very same model."""
    values = values.astype(np.float32)
    order = np.lexsort((*values.T, targets))
    _, first_rows, members = np.unique(groups[order], return_index=True, return_inverse=True)
    rank_by_first_row = first_rows.argsort().argsort()
    return values[order], targets[order], rank_by_first_row[members]
