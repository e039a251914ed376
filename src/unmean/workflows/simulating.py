"""`simulate`: the transcript that one observer would see."""

from dataclasses import replace
from typing import Unpack

from unmean.data import Data
from unmean.federation.guarantees import statements
from unmean.federation.lloyd import run_study
from unmean.federation.settings import ClusterCounts
from unmean.federation.study import prepare
from unmean.federation.views import check_view, restrict
from unmean.tasks import one_blas_thread
from unmean.transcript import Transcript
from unmean.workflows.options import Options, table_and_settings


def simulate(
    data: Data,
    k: ClusterCounts,
    *,
    view: str = "clients",
    last: int | None = None,
    **options: Unpack[Options],
) -> Transcript:
    """Run federated Lloyd on `data` and return what `view` sees of it.

    >>> simulate("iris", k=3, view="totals").messages[0].counts.sum()
    np.float64(150.0)
    """
    seen = check_view(view, last) or "clients"
    table, settings = table_and_settings(data, k, options)
    with one_blas_thread():
        simulation = run_study(prepare(table, settings), settings)
    seen = "means" if settings.defences.final_only else seen
    transcript = restrict(simulation.transcript(labels=seen == "labels"), seen, last)
    return replace(
        transcript, warnings=(*table.notices, *transcript.warnings, *statements(settings)[1:])
    )
