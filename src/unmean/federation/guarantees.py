"""What each defence promises, and what voids the promise, in words."""

from unmean.federation.privacy import DELTA, ROUNDS
from unmean.federation.settings import Settings


def voided_by(settings: Settings) -> list[str]:
    """What in these settings is taken from the data outside the privacy budget."""
    faults = {
        "the range is taken from the data (declare one with --range)": settings.range is None,
        "the start is made of records (use --init uniform)": settings.init != "uniform",
        "--standardize uses the data's own mean and deviation": settings.standardize,
        "one row can change all groups": bool(settings.defences.group_size),
    }
    return [fault for fault, applies in faults.items() if applies]


def guarantee(settings: Settings, view: str) -> str:
    """Empty if there is none against this observer."""
    defences = settings.defences
    privacy = defences.privacy
    if privacy and view != "labels" and not (privacy.by_aggregator and view == "clients"):
        void = ", void as run" * bool(voided_by(settings))
        if not (void and defences.group_size):
            return f"({privacy.epsilon:g}, {DELTA:g})-DP{void}"
    return f"nothing finer than {defences.group_size} rows" if defences.group_size else ""


def statements(settings: Settings) -> list[str]:
    defences, said = settings.defences, []
    if defences.spelled:
        said.append(f"Defences: {', '.join(defences.spelled)}.")
    if defences.privacy:
        said.append(
            f"Differential privacy: delta {DELTA:g}, for adding or removing a row, composed over "
            f"{min(ROUNDS, settings.max_rounds)} rounds of every run. The noise is not seeded, so "
            "these figures differ from one call to the next."
        )
        said += [f"The privacy guarantee is void: {fault}." for fault in voided_by(settings)]
        if defences.privacy.by_aggregator:
            said.append(
                "The aggregator adds the noise, so it is trusted with the clients' exact sums."
            )
    if defences.final_only:
        said.append("Every observer sees the final centroids only, which takes secure computation.")
    return said
