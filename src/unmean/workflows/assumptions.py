"""What a result takes for granted, in words."""

import numpy as np

from unmean.federation.settings import Settings
from unmean.report.text import plural
from unmean.transcript import Header


def of_study(clients: int, settings: Settings, repeats: int, last: int | None) -> list[str]:
    ks = settings.k
    k = f"{ks[0]}..{ks[-1]}" if len(ks) == ks[-1] - ks[0] + 1 > 1 else ", ".join(map(str, ks))
    seeds = f"seed {settings.seed}"
    if repeats > 1:
        seeds = f"means over seeds {settings.seed}..{settings.seed + repeats - 1}"
    parts = [f"k = {k}", plural(clients, "client"), f"{settings.init} start"]
    parts += [plural(settings.restarts, "restart")] * (settings.restarts > 1)
    parts += ["standardized features"] * settings.standardize
    parts += [f"only the last {plural(last or 0, 'round')} seen"] * (last is not None)
    return [f"Simulated Lloyd: {', '.join(parts)}; {seeds}."]


def of_observer(header: Header, from_data: bool) -> list[str]:
    known = ["the number of rows"] * (header.n_records is not None)
    known += ["each feature's range"] * (header.lower is not None or header.upper is not None)
    known += ["its grid"] * bool(header.step is not None and np.isfinite(header.step).any())
    if not known:
        return ["The observer is given no range, grid or row count (--range, --step add them)."]
    listed = " and ".join(filter(None, [", ".join(known[:-1]), known[-1]]))
    origin = "taken from the data" if from_data else "as stated"
    return [
        f"The observer knows {listed}, {origin} (--range none --step none hides them), and no row."
    ]


TERMS = (
    "Ceiling: rows that the sums determine. TAR: rows among the published attack's guesses. "
    "Intervals are 95%."
)
