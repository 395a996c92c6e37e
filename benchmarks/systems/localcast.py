"""localcast with its defaults. The training time covers the whole command, imports and saving."""

import subprocess
import sys

from localcast import load


def train(task, temp_directory, preset="default"):
    options = {
        "--preset": preset,
        "--out": temp_directory / "model",
        "--targets": ",".join(task.targets),
        "--horizon": task.horizon,
        "--train-end": task.train_end,
        "--validation-end": task.validation_end,
    }
    arguments = [f"{option}={value}" for option, value in options.items()]
    command = [sys.executable, "-m", "localcast", "train", task.path, *arguments]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    def forecast():
        model = load(temp_directory / "model")
        return model.backtest(task.path, start=task.validation_end, every=task.every).to_pandas()

    return forecast
