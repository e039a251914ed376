"""Reproductions of the two papers."""

from pathlib import Path

from unmean.data import Data
from unmean.errors import one_of, whole_number
from unmean.files import PathLike
from unmean.papers.page import Reproduction, prepare_folder, publish
from unmean.tasks import Progress, Workers


def reproduce(
    paper: str,
    output: PathLike,
    *,
    quick: bool = False,
    faces: Data | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Reproduction:
    """Rerun the experiments of `paper` ("tar" or "hssp"); write CSV, figures and index.html."""
    paper = one_of("The paper", paper, ("tar", "hssp"))
    whole_number("--seed", seed, 0)
    workers = Workers(jobs or (1 if quick else -1), progress, scheduler)
    prepare_folder(Path(output))
    if paper == "tar":
        from unmean.papers.tar_page import tar_page

        page = tar_page(quick, faces, seed, workers)
    else:
        from unmean.papers.hssp_page import hssp_page

        page = hssp_page(quick, seed, workers)
    return publish(page, Path(output))
