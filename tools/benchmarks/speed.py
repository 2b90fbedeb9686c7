"""Speed and memory beside peers, in one run. Rivals take turns, and every answer is checked."""

import faiss
from threadpoolctl import threadpool_info, threadpool_limits

from osnnd.core.search import kernel
from tools.benchmarks import first_call, million, search, stream
from tools.benchmarks.common import machine, parser

PARTS = {
    "search": search.main,
    "first_call": first_call.main,
    "stream": stream.main,
    "million": million.main,
}


def main():
    arguments = parser(__doc__, with_data=True)
    arguments.add_argument("--only", choices=PARTS, action="append", help="default: all parts")
    options = arguments.parse_args()
    blas = {
        f"{p['internal_api']} {p['version']} {p['architecture']}"
        for p in threadpool_info()
        if p["user_api"] == "blas"
    }
    print(f"{machine()}; faiss {faiss.__version__}; {', '.join(sorted(blas))}")
    kernel.warm_up()
    threadpool_limits(1)
    for name in options.only or PARTS:
        PARTS[name](options.data)


if __name__ == "__main__":
    main()
