"""Multi-output ridge regression, with each output's penalty selected by cross-validation."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from localcast.core.array_utils import BoolArray, FloatArray, IntArray
from localcast.core.parallel import map_threads

PENALTIES = 10.0 ** np.arange(0.5, 6.6, 0.75)


@dataclass(frozen=True)
class NormalEquations:
    """XᵀX and XᵀY for each fold. These sufficient statistics are additive over sites."""

    grams: FloatArray
    """(fold, predictor, predictor)"""
    products: FloatArray
    """(fold, predictor, output)"""
    purged_grams: FloatArray
    """Like `grams`, over the rows of other folds that are purged when a fold is held out."""
    purged_products: FloatArray
    """Like `products`, over the same purged rows."""

    @classmethod
    def from_arrays(
        cls,
        predictors: FloatArray,
        outputs: FloatArray,
        fold_ids: IntArray,
        fold_count: int,
        train_masks: BoolArray | None = None,
    ) -> Self:
        """Accumulate `predictors` (row, predictor) and `outputs` (row, output) by `fold_ids`.

        `train_masks` (fold, row) selects the training rows when each fold is held out. By default,
        those are the rows of all other folds.
        """

        def sum_products(masks: BoolArray) -> tuple[FloatArray, FloatArray]:
            subsets = [(predictors[mask], outputs[mask]) for mask in masks]
            return (
                np.array([x.T @ x for x, _ in subsets], float),
                np.array([x.T @ y for x, y in subsets], float),
            )

        is_held_out = fold_ids == np.arange(fold_count)[:, None]
        train_masks = ~is_held_out if train_masks is None else train_masks
        return cls(*sum_products(is_held_out), *sum_products(~is_held_out & ~train_masks))

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.grams + other.grams,
            self.products + other.products,
            self.purged_grams + other.purged_grams,
            self.purged_products + other.purged_products,
        )


def solve_ridge_cv(
    problems: list[NormalEquations], min_penalties: FloatArray, prior_damping: FloatArray
) -> FloatArray:
    """Return the weights (problem, fold + 1, predictor, output): without each fold, then from all.

    Outputs run over leads, then channels. Each lead's weights are shrunk toward the previous lead's
    times `prior_damping` (channel,), since a shorter lead has the same signal with less noise. All
    problems share their penalties, which are at least `min_penalties` (lead, channel).
    """
    solvers = map_threads(
        lambda equations: _SequentialRidgeSolver(equations, len(min_penalties)), problems
    )
    for min_penalty in np.minimum(min_penalties, PENALTIES[-1]):
        loss = sum(solver.evaluate_penalties(prior_damping) for solver in solvers)
        penalty_indices = np.where(PENALTIES[:, None] < min_penalty, np.inf, loss).argmin(0)
        for solver in solvers:
            solver.select_penalties(penalty_indices)
    return np.array([np.concatenate(solver.weights, -1) for solver in solvers], np.float32)


class _SequentialRidgeSolver:
    """Solves one problem lead by lead in the eigenbasis of XᵀX, where each penalty is diagonal."""

    def __init__(self, equations: NormalEquations, lead_count: int) -> None:
        gram, product = equations.grams.sum(0), equations.products.sum(0)
        train_grams = gram - equations.grams - equations.purged_grams
        train_products = product - equations.products - equations.purged_products
        eigenvalues, self.eigenvectors = np.linalg.eigh(np.concatenate([train_grams, [gram]]))
        self.eigenvalues = np.maximum(eigenvalues, 0)[..., None]
        rotation = self.eigenvectors.swapaxes(1, 2)
        rotated_products = rotation @ np.concatenate([train_products, [product]])
        self.train_products = np.split(rotated_products, lead_count, -1)
        self.held_out_products = np.split(rotation[:-1] @ equations.products, lead_count, -1)
        self.held_out_grams = rotation[:-1] @ equations.grams @ self.eigenvectors[:-1]
        self.previous_weights = np.zeros_like(self.train_products[0])
        self.weights: list[FloatArray] = []

    def evaluate_penalties(self, prior_damping: FloatArray) -> FloatArray:
        """Return (penalty, channel): the next lead's held-out squared error, up to a constant."""
        lead, penalties = len(self.weights), PENALTIES[:, None, None, None]
        numerator = self.train_products[lead] + penalties * prior_damping * self.previous_weights
        self.candidates = numerator / (self.eigenvalues + penalties)
        fold_weights = self.candidates[:, :-1]
        # One product for all penalties reads the large Gram matrices only once.
        stacked = self.held_out_grams @ np.concatenate(fold_weights, -1)
        gram_products = np.array(np.split(stacked, len(PENALTIES), -1))
        return np.sum(fold_weights * (gram_products - 2 * self.held_out_products[lead]), (1, 2))

    def select_penalties(self, penalty_indices: IntArray) -> None:
        """Keep the candidate at `penalty_indices` (channel,), and advance to the next lead."""
        selection = penalty_indices[None, None, None]
        self.previous_weights = np.take_along_axis(self.candidates, selection, 0)[0]
        self.weights.append(self.eigenvectors @ self.previous_weights)
