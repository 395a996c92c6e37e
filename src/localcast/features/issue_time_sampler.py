"""Reproducible sampling of issue times for chunks of sites."""

from dataclasses import dataclass

import numpy as np

from localcast.core.array_utils import BoolArray, IntArray


@dataclass(frozen=True)
class IssueTimeSampler:
    """Samples `count` issue times without replacement for each chunk of sites."""

    candidate_mask: BoolArray
    """(time,): the issue times that may be sampled."""
    count: int
    seed: int
    shared_count: int
    """The number of issue times that all chunks share. The rest differ between chunks, since nearby
    sites are correlated and distinct times add more information."""

    @property
    def shared_indices(self) -> IntArray:
        """The sorted issue indices that every chunk has."""
        return np.sort(self._permute_indices(0)[: self.shared_count])

    def sample_issue_indices(self, site_indices: IntArray) -> IntArray:
        """Return the sorted issue indices for the chunk with `site_indices`."""
        shared_indices = self.shared_indices
        candidates = self._permute_indices(int(site_indices[0]))
        chunk_indices = candidates[~np.isin(candidates, shared_indices)]
        return np.sort(np.concatenate([shared_indices, chunk_indices])[: self.count])

    def _permute_indices(self, stream_id: int) -> IntArray:
        rng = np.random.default_rng([self.seed, stream_id])
        return rng.permutation(np.flatnonzero(self.candidate_mask))
