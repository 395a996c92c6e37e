"""Create a directory of tasks from station files, with localcast's default periods and targets."""

import argparse
import json
from pathlib import Path

import localcast

ISSUE_TIME_COUNT = 150


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    specs = {}
    for path in options.files:
        observations = localcast.read(path)
        model = localcast.train(observations)
        settings, backtest = model.settings, model.backtest(observations).to_pandas()
        step_count = (
            backtest["issue_time"].max() - backtest["issue_time"].min()
        ) // observations.step
        specs[path.stem] = {
            "step": str(observations.step),
            "horizon": settings.horizon,
            "targets": settings.targets,
            "train_end": settings.train_end,
            "validation_end": settings.validation_end,
            "test_end": str(backtest["issue_time"].max()),
            # One more than a multiple of six, so that hourly issue times cover every hour.
            "every": step_count // ISSUE_TIME_COUNT // 6 * 6 + 1,
        }
        observations.to_pandas().to_parquet(options.out / f"{path.stem}.parquet")
    (options.out / "tasks.json").write_text(json.dumps(specs, indent=1))


if __name__ == "__main__":
    main()
