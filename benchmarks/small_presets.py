"""Time the `univariate` or `multivariate` preset and the same model in Keras, on the same split.

Each training runs in a new process, and its imports and data loading are not timed. localcast's
time includes its baselines and calibration. Both compute the validation loss after each epoch.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd


def run_localcast(options: argparse.Namespace, temp_directory: Path) -> tuple[float, float]:
    from localcast import read, train

    observations = read(options.files, step="1D")
    start_time = time.perf_counter()
    model = train(observations, preset=options.preset, seed=options.seed)
    seconds, settings = time.perf_counter() - start_time, model.settings
    table = observations.to_pandas().set_index("time")[[*settings.targets, *settings.inputs]]
    table.to_parquet(temp_directory / "table.parquet")
    (temp_directory / "settings.json").write_text(json.dumps(vars(settings)))
    return seconds, model.backtest(observations).scores.query("system == 'model'")["rmse"].iloc[-1]


def run_keras(options: argparse.Namespace, temp_directory: Path) -> tuple[float, float]:
    import keras

    table = pd.read_parquet(temp_directory / "table.parquet")
    settings = argparse.Namespace(**json.loads((temp_directory / "settings.json").read_text()))
    start_time = time.perf_counter()
    keras.utils.set_random_seed(options.seed)
    minimum, maximum = table[: settings.train_end].min(), table[: settings.train_end].max()
    scaled = ((table - minimum) / (maximum - minimum)).astype("float32")
    x = np.lib.stride_tricks.sliding_window_view(scaled.ffill().bfill(), settings.window, 0)[:-1]
    x, y = x.swapaxes(1, 2), scaled.iloc[settings.window :, 0]
    period = (y.index > settings.train_end).astype(int) + (y.index > settings.validation_end)
    training, validation, test = (
        (x[rows], y[rows].to_numpy()) for rows in ((period == n) & y.notna() for n in range(3))
    )
    activation = "relu" if settings.cell == "relu-lstm" else "tanh"
    cell = keras.layers.LSTM(settings.width, activation=activation)
    dropout = [keras.layers.Dropout(settings.dropout)] if settings.dropout else []
    model = keras.Sequential([keras.Input(x.shape[1:]), cell, *dropout, keras.layers.Dense(1)])
    model.compile("adam", "mse", metrics=["mae"])
    model.fit(
        *training, settings.batch_size, settings.epochs, verbose=0, validation_data=validation
    )
    seconds = time.perf_counter() - start_time
    return seconds, model.evaluate(*test, verbose=0)[0] ** 0.5 * (maximum - minimum).iloc[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("preset", choices=["univariate", "multivariate"])
    parser.add_argument("files", nargs="+")
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has Keras")
    parser.add_argument("--work", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--seed", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work:
        system = {"localcast": run_localcast, "keras": run_keras}[options.work[0]]
        print(*system(options, Path(options.work[1])))
        return
    rows = []
    with tempfile.TemporaryDirectory() as temp_directory:
        for seed in "012":
            for system, python in (("localcast", sys.executable), ("keras", options.peer_python)):
                command = [python, *sys.argv, "--work", system, temp_directory, "--seed", seed]
                process = subprocess.run(command, check=True, stdout=subprocess.PIPE)
                rows.append((system, *map(float, process.stdout.split())))
    table = pd.DataFrame(rows, columns=["system", "seconds", "test_rmse"]).groupby("system")
    print(table.agg(["mean", "std"]).round(3))


if __name__ == "__main__":
    main()
