"""Run NVIDIA FLARE's stock k-means recipe in its simulator, and attack what was recorded."""

import os
import runpy
import sys
import tempfile
from pathlib import Path

import harness

FLARE = Path(__file__).resolve().parent / "flare"


def main():
    given = harness.arguments(__doc__, "breast-cancer", 4, 8)
    harness.stay_on_loopback()
    os.environ["PYTHONPATH"] = os.pathsep.join(
        [str(FLARE / "startup"), *filter(None, [os.environ.get("PYTHONPATH")])]
    )
    runpy.run_path(str(FLARE / "startup" / "sitecustomize.py"))
    # FLARE may be imported only now that its address lookup has been replaced.
    from nvflare.app_opt.sklearn import KMeansFedAvgRecipe
    from nvflare.recipe import SimEnv

    from unmean.integrations.flare import RecordingFilter

    with tempfile.TemporaryDirectory() as scratch:
        rows, public = harness.deal_out(given.data, Path(scratch))
        recipe = KMeansFedAvgRecipe(
            min_clients=harness.CLIENTS,
            num_rounds=given.rounds,
            n_clusters=given.k,
            train_script=str(FLARE / "client.py"),
            train_args=f"--folder {scratch}" + " --group" * given.group,
        )
        header = public | ({"sampling": "none", "defences": ["group:3"]} if given.group else {})
        recipe.add_server_output_filter(RecordingFilter(str(given.transcript), header), ["train"])
        recipe.add_server_input_filter(RecordingFilter(str(given.transcript), header), ["train"])
        recipe.execute(
            SimEnv(num_clients=harness.CLIENTS, workspace_root=scratch, log_config="ERROR")
        )
    expected_lines = 1 + harness.CLIENTS * (2 * given.rounds - 1)
    if not given.transcript.exists() or given.transcript.read_text().count("\n") < expected_lines:
        sys.exit("The FLARE run did not finish.")
    harness.conclude(given.transcript, rows)


if __name__ == "__main__":
    main()
