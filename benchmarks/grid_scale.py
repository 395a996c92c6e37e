"""Measure the time and memory of commands on a synthetic grid of five hourly years."""

import argparse
from pathlib import Path

from process_cost import measure_process
from synthetic_data import write_grid


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="where the generated grids are cached")
    parser.add_argument("--sizes", nargs="+", default=["20x26", "62x84"], metavar="ROWSxCOLUMNS")
    options = parser.parse_args()
    for size in options.sizes:
        data, model = options.directory / size, options.directory / f"{size}-model"
        if not data.exists():
            write_grid(*map(int, size.split("x")), 5, data)
        for arguments in (
            ("train", data, "--out", model),
            ("backtest", model, data, "--every", 6),
            ("forecast", model, data, "--out", f"{model}.nc"),
        ):
            cost = measure_process("-m", "localcast", *arguments)
            print(f"{size} {arguments[0]:9}{cost.seconds:7.1f} s{cost.peak_gb:6.2f} GB", flush=True)


if __name__ == "__main__":
    main()
