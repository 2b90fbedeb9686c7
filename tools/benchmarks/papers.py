"""The runs of `osnnd study` behind docs/accuracy.md. All of them take about an hour of one core.

Each prints its command and its tables, and resumes if it is stopped.
"""

import subprocess
from pathlib import Path

from PIL import Image

from tests.support import ROOT, program
from tools.benchmarks.common import parser

FIVE_SETS = "letter pendigits leaves99 outdoor_stream banking77"
RIVALS = "paper,pi-svm,pi-osvm,platt-svm,pairwise-svm,logistic,mas,evm"
SUPPLEMENT = "--search closed --draws 5 --train-rows 50 --test-rows 500"

RUNS = {
    "letter-rivals": ("letter", f"--methods {RIVALS} --draws 10"),
    "closed": (FIVE_SETS, "--methods paper --search closed --draws 5 --train-rows 50"),
    "lambda": (FIVE_SETS, "--experiment lambda --draws 10"),
    "simulated": (FIVE_SETS, "--experiment simulated --known 12 --draws 10"),
    "variants": (FIVE_SETS, "--experiment variants --draws 10"),
    "tnn": (FIVE_SETS, "--experiment tnn --draws 10"),
    "letter-openness": ("letter", f"--experiment openness --priors english {SUPPLEMENT}"),
    "mnist-openness": ("mnist", f"--experiment openness {SUPPLEMENT}"),
    "detection": ("mnist", f"--experiment detection {SUPPLEMENT}"),
    "regions": ("", "--experiment regions --search closed --methods all"),
    "surfaces": ("", "--experiment surfaces"),
}
PLOTTED = ("letter-openness", "regions", "surfaces")


def study(name, data, out, jobs):
    sets, options = RUNS[name]
    files = [data / f"{one}.npz" for one in sets.split()]
    print("\n$ osnnd study", *(file.name for file in files), options, flush=True)
    command = [program("osnnd"), "study", *files, *options.split()]
    if code := subprocess.run([*command, "--out", out / name, "--jobs", jobs]).returncode:
        raise SystemExit(code)


def copy_plot(name, out):
    (folder := ROOT / "docs" / "plots").mkdir(exist_ok=True)
    plot = Image.open(out / name / "plot-1.png").convert("RGB")
    plot.quantize(128, Image.Quantize.FASTOCTREE).save(folder / f"{name}.png", optimize=True)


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
