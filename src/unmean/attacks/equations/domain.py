"""What is known of any single record: its value range and its grid, in the units sent."""

from dataclasses import dataclass, replace

import numpy as np

from unmean.arrays import Floats, Ints, Mask
from unmean.precision import FLOAT32, FLOAT64
from unmean.transcript import Header

CONTRADICTED = "Some sums contradict the stated range or grid, which was set aside."
_MOST_DECIMALS = 9
_GRID_EVIDENCE = 16  # nats by which sums must fit a grid better than chance, to infer it
_FINE_CHANCE = 0.00001
_ROWS_TESTED = 200
_FRAY = 0.001  # of a step: a difference of two larger float32 values keeps their round-off


@dataclass(frozen=True, eq=False)
class Domain:
    lower: Floats  # -inf where unknown
    upper: Floats
    step: Floats  # NaN where there is no grid
    origin: Floats  # a point of the grid
    declared: Mask  # whether the header gave the grid; an inferred one proves nothing
    scale: Floats  # the user's units in one that is sent

    @classmethod
    def of(cls, header: Header, width: int) -> "Domain":
        unknown = np.full(width, np.nan)
        lower, upper, step = (
            unknown if stated is None else stated
            for stated in (header.lower, header.upper, header.step)
        )
        scale = np.ones(width) if header.scale is None else header.scale
        return cls(
            np.where(np.isnan(lower), -np.inf, header.to_sent_units(lower)),
            np.where(np.isnan(upper), np.inf, header.to_sent_units(upper)),
            step / scale,
            header.to_sent_units(np.zeros(width)),
            np.isfinite(step),
            scale,
        )

    def only(self, features: Ints) -> "Domain":
        return Domain(*(entry[features] for entry in vars(self).values()))

    def without_range(self, kept: Mask | bool = False) -> "Domain":
        lower, upper = np.where(kept, self.lower, -np.inf), np.where(kept, self.upper, np.inf)
        return replace(self, lower=lower, upper=upper)

    @property
    def bounded(self) -> Mask:
        return np.isfinite(self.lower) & np.isfinite(self.upper)

    @property
    def two_valued(self) -> Mask:
        return np.isclose(self.upper - self.lower, self.step)

    def holds(self, values: Floats, errors: Floats) -> Mask:
        """Feature by feature, whether the values can lie in the range."""
        slack = errors + FLOAT64 * np.abs(values)
        return (values + slack >= self.lower) & (values - slack <= self.upper)

    def off_grid(self, sums: Floats, counts: Floats | float, errors: Floats) -> Mask:
        """Feature by feature, whether no `counts` grid points can add up to the sums."""
        shifted = sums - counts * self.origin
        distance = np.abs(shifted - np.round(shifted / self.step) * self.step)
        return distance > errors + FLOAT64 * (np.abs(sums) + np.abs(shifted))

    def resolves(self, errors: Floats) -> Mask:
        """Whether errors this large leave one grid point to choose."""
        return errors + FLOAT64 * np.abs(self.origin) < self.step / 2

    def touches(self, values: Floats, errors: Floats) -> Mask:
        """Feature by feature, whether the values can lie at an end of the range."""
        at_end = (values - errors <= self.lower) | (values + errors >= self.upper)
        return at_end & (self.lower < self.upper)

    def fixes(self, values: Floats, errors: Floats) -> Mask:
        """Feature by feature, whether `snap` ended the error, or the range has one value only."""
        roundoff = 2 * FLOAT64 * (np.abs(values) + np.abs(self.origin) + np.nan_to_num(self.step))
        return (errors <= roundoff + self._leeway(values)) | (self.lower == self.upper)

    def snap(self, values: Floats, errors: Floats) -> tuple[Floats, Floats]:
        """Move values to their grid point, which ends their error, where it is certain."""
        certain = self.resolves(errors) & ~self.off_grid(values, 1, errors)
        points = self.origin + np.round((values - self.origin) / self.step) * self.step
        roundoff = FLOAT64 * (np.abs(points) + np.abs(self.origin))
        roundoff += np.minimum(errors, self._leeway(points))
        values, errors = np.where(certain, points, values), np.where(certain, roundoff, errors)
        # A value that is well outside the range refutes it, and stays where it is.
        clipped = np.clip(values, self.lower, self.upper)
        return np.where(self.holds(values, 2 * errors), clipped, values), errors

    def _leeway(self, values: Floats) -> Floats:
        """How far values may lie off an inferred grid unseen, having once been kept in float32."""
        inferred = np.isfinite(self.step) & ~self.declared
        return np.where(inferred, 2 * FLOAT32 * np.abs(values - self.origin) + _FRAY * self.step, 0)

    def explains(self, sums: Floats, counts: Floats, errors: Floats) -> bool:
        """Whether all (R, d) sums can be of so many points of the range and the grid."""
        counts = counts[:, None]
        in_range = self.holds(sums / counts, errors / counts)
        return bool((in_range & ~self.off_grid(sums, counts, errors)).all())

    def fitted_to(self, sums: Floats, counts: Floats, errors: Floats) -> tuple["Domain", bool]:
        """This domain less what the (R, d) sums contradict and with the grids that they show,
        and whether nothing was contradicted."""
        counts = counts[:, None]
        in_range = self.holds(sums / counts, errors / counts).all(axis=0)
        tested = slice(None, None, 1 + len(sums) // _ROWS_TESTED)
        sums, counts, errors = sums[tested], counts[tested], errors[tested]
        # A grid may also be counted from the lower end of the range.
        shifted = self.off_grid(sums, counts, errors).any(axis=0) & np.isfinite(self.lower)
        domain = replace(self, origin=np.where(shifted, self.lower, self.origin))
        on_grid = ~domain.off_grid(sums, counts, errors).any(axis=0)
        # A range that one feature breaks is no limit in the others, unless it is of yes and no.
        believed = in_range & (in_range.all() | self.two_valued)
        domain = Domain(
            np.where(believed, self.lower, -np.inf),
            np.where(believed, self.upper, np.inf),
            np.where(on_grid, self.step, np.nan),
            np.where(on_grid, domain.origin, self.origin),
            self.declared & on_grid,
            self.scale,
        )
        return domain._with_decimal_grids(sums, counts, errors), bool((in_range & on_grid).all())

    def _with_decimal_grids(self, sums: Floats, counts: Floats, errors: Floats) -> "Domain":
        if np.isfinite(self.step).all():
            return self
        _, distinct = np.unique(sums.sum(axis=1), return_index=True)
        sums, counts, errors = sums[distinct], counts[distinct], errors[distinct]
        step = self.step.copy()
        for places in range(_MOST_DECIMALS + 1):
            trial = 10.0**-places / self.scale
            tried = replace(self, step=trial)
            fits = ~tried.off_grid(sums, counts, errors).any(axis=0)
            chance = np.clip(2 * errors / trial, FLOAT64, 1)
            # Rounded sums of values that all lie near one point, such as 0, fit any grid there.
            alike = ~tried.off_grid(sums / counts, 1, errors / counts)
            chance[alike & (chance > _FINE_CHANCE)] = 1
            shown = fits & (-np.log(chance).sum(axis=0) > _GRID_EVIDENCE) & sums.any(axis=0)
            step = np.where(np.isnan(step) & shown, trial, step)
            if np.isfinite(step).all():
                break
        return replace(self, step=step)
