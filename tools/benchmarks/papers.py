"""The runs of `osnnd study` behind docs/reference/replication.md: about an hour of one core.

Each prints its command and its tables, and resumes if it is stopped.
"""

import subprocess
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.preprocessing import minmax_scale

from tests.support import ROOT, program
from tools.benchmarks.common import dataset, parser

FIVE_SETS = "letter pendigits leaves99 outdoor_stream banking77"
STRETCHED = "letter-0-4"  # features from 0 to 4, so that every gamma acts as 16 times itself
RIVALS = "paper,pi-svm,pi-osvm,platt-svm,pairwise-svm,logistic,mas,evm"
SUPPLEMENT = "--search closed --draws 3 --train-rows 50 --test-rows 500"

RUNS = {
    "letter-rivals": ("letter", f"--methods {RIVALS} --draws 10"),
    "letter-gamma": (
        STRETCHED,
        "--scale none --methods svm,svm-ext,dbc,pi-svm --known 6 --draws 5",
    ),
    "closed": (FIVE_SETS, "--methods paper --search closed --draws 3 --train-rows 50"),
    "lambda": (FIVE_SETS, "--experiment lambda --draws 5"),
    "simulated": (FIVE_SETS, "--experiment simulated --known 12 --draws 5"),
    "variants": (FIVE_SETS, "--experiment variants --draws 10"),
    "tnn": (FIVE_SETS, "--experiment tnn --draws 10"),
    "letter-openness": ("letter", f"--experiment openness --priors english {SUPPLEMENT}"),
    "mnist-openness": ("mnist", f"--experiment openness {SUPPLEMENT}"),
    "detection": ("mnist", f"--experiment detection --methods ocsvm,pi-osvm {SUPPLEMENT}"),
    "regions": ("", "--experiment regions --search closed --methods all"),
    "surfaces": ("", "--experiment surfaces"),
}
PLOTTED = ("letter-openness", "regions", "surfaces")


def study(name, data, out, jobs):
    sets, options = RUNS[name]
    files = [data / f"{one}.npz" for one in sets.split()]
    if sets == STRETCHED:
        letter, files = dataset(data, "letter"), [out / f"{STRETCHED}.npz"]
        out.mkdir(parents=True, exist_ok=True)
        np.savez(files[0], X=minmax_scale(letter["X"].astype(float), (0, 4)), y=letter["y"])
    options += " --paper-scaling"
    print("\n$ osnnd study", *(file.name for file in files), options, flush=True)
    command = [program("osnnd"), "study", *files, *options.split()]
    if code := subprocess.run([*command, "--out", out / name, "--jobs", jobs]).returncode:
        raise SystemExit(code)


def copy_plot(name, out):
    (folder := ROOT / "docs" / "plots").mkdir(exist_ok=True)
    plot = Image.open(out / name / "plot-1.png").convert("RGB")
    plot.quantize(256, Image.Quantize.FASTOCTREE).save(folder / f"{name}.png", optimize=True)


def main():
    options = parser(__doc__, with_data=True)
    options.add_argument("--runs", nargs="+", choices=RUNS, default=list(RUNS), metavar="NAME")
    options.add_argument("--out", type=Path, required=True, help="a folder for the reports")
    options.add_argument("--jobs", default="-1")
    options.add_argument("--plots", action="store_true", help="also renew docs/plots")
    given = options.parse_args()
    for name in given.runs:
        study(name, given.data, given.out, given.jobs)
        if given.plots and name in PLOTTED:
            copy_plot(name, given.out)


if __name__ == "__main__":
    main()
