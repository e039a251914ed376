"""Pairs of vectors that share records, and whose sum or difference is therefore short."""

from typing import Any, NamedTuple

import numpy as np

from unmean.arrays import Floats, Ints, Mask, spans

_LEAST_OVERLAP = 0.25


class Overlaps(NamedTuple):
    """Net counts and squared lengths; then pairs, both ways round, with their products."""

    counts: Floats
    lengths: Floats
    first: Ints
    second: Ints
    shared: Floats

    def short_pairs(
        self, sizes: list[int], signs: tuple[int, ...], partners: int, longest: float
    ) -> Floats:
        """Rows of (first, second, sign, length): each vector alone, and with its best partners."""
        counts, lengths, first, second, shared = self
        alone = np.flatnonzero(np.isin(np.abs(counts), sizes))
        singles = np.column_stack([alone, alone, np.zeros(len(alone)), lengths[alone]])
        sign = -np.sign(shared)
        net = np.abs(counts[first] + sign * counts[second]).astype(int)
        joint = lengths[first] + lengths[second] - 2 * np.abs(shared)
        shorter = np.minimum(lengths[first], lengths[second])
        useful = (net >= min(sizes)) & (net <= max(sizes)) & (sign <= max(signs))
        # Only vectors that share records can part one: the overlap is a fair share of the shorter.
        useful &= (np.abs(shared) > _LEAST_OVERLAP * shorter) & (first != second)
        # Long rows may differ by one record that the estimate of their lengths does not resolve.
        useful &= (joint < longest * max(sizes)) | (joint < shorter / 2)
        pairs = np.column_stack([part[useful] for part in (first, second, sign, joint)])
        classes = ((2 * first + (sign > 0)) * (max(sizes) + 1) + net)[useful]
        order = np.lexsort((pairs[:, 3], classes))
        places = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
        return np.vstack([singles, pairs[order[places < partners]]])


def of_vectors(counts: Floats, gram: Floats) -> Overlaps:
    """Most pairs share too little, and are left out at once."""
    lengths = gram.diagonal()
    overlap = np.abs(gram) > _LEAST_OVERLAP * np.minimum.outer(lengths, lengths)
    first, second = np.divmod(np.flatnonzero(overlap), max(1, len(gram)))
    return Overlaps(counts, lengths, first, second, gram[first, second])


def of_rows(
    counts: Floats, data: Floats, samples: Any, sample_weight: float, most_apart: int
) -> Overlaps:
    """Rows are many, so only those of nearly one count are compared. `samples` are `packed`."""
    first, second = near_counts(counts, most_apart)
    if len(first) * data.shape[1] < len(counts) ** 2:
        shared = np.einsum("ij,ij->i", data[first], data[second])
    else:
        shared = (data @ data.T)[first, second]
    for word in samples.T.copy():
        shared += sample_weight * np.bitwise_count(word[first] & word[second])
    lengths = (data**2).sum(axis=1) + sample_weight * np.bitwise_count(samples).sum(axis=1)
    both_ways = np.append(first, second), np.append(second, first)
    return Overlaps(counts, lengths, *both_ways, np.tile(shared, 2))


def packed(marks: Floats | Mask) -> Any:
    """The last axis as the bits of 64-bit words."""
    padded = np.zeros((*marks.shape[:-1], -(-marks.shape[-1] // 64) * 64), dtype=bool)
    padded[..., : marks.shape[-1]] = marks
    return np.packbits(padded, axis=-1).view(np.uint64)


def near_counts(counts: Floats, most_apart: int) -> tuple[Ints, Ints]:
    """The smaller and the larger of all pairs that differ, by no more than that."""
    order = np.argsort(counts, kind="stable")
    start, end = (np.searchsorted(counts[order], counts + gap, "right") for gap in (0, most_apart))
    smaller, larger = spans(start, end - start)
    return smaller, order[larger]
