"""neuralforecast's NHITS: quantile loss, the robust scaler, calendar inputs and early stopping."""

import logging

import numpy as np
import pandas as pd
from neuralforecast import NeuralForecast
from neuralforecast.losses.pytorch import MQLoss
from neuralforecast.models import NHITS
from tasks import QUANTILE_LEVELS

logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)


def train(task, temp_directory):
    wide, horizon = task.wide_targets, task.horizon
    window, values = 5 * horizon, wide.ffill().bfill().to_numpy()
    calendar = pd.DataFrame(task.compute_calendar_features(wide.index)).add_prefix("wave")

    def build_long_frame(rows):
        """Return one series per window and column, for `rows` of shape (window, step)."""
        steps = np.repeat(rows[:, None], values.shape[1], 1)
        series = np.broadcast_to(np.arange(values.shape[1])[:, None], steps.shape).ravel()
        return calendar.iloc[steps.ravel()].assign(
            unique_id=np.arange(steps.size) // rows.shape[1],
            ds=steps.ravel(),
            y=values[steps.ravel(), series],
            available_mask=wide.notna().to_numpy(float)[steps.ravel(), series],
        )

    model = NHITS(
        horizon,
        window,
        loss=MQLoss(quantiles=list(QUANTILE_LEVELS)),
        futr_exog_list=list(calendar),
        scaler_type="robust",
        max_steps=1000,
        val_check_steps=50,
        early_stop_patience_steps=3,
        enable_progress_bar=False,
        logger=False,
    )
    forecaster = NeuralForecast([model], freq=1)
    train_end, end = (wide.index.get_loc(time) for time in (task.train_end, task.validation_end))
    forecaster.fit(build_long_frame(np.arange(end + 1)[None]), val_size=end - train_end)

    def forecast():
        rows = wide.index.get_indexer(task.issue_times)[:, None]
        future = build_long_frame(rows + np.arange(1, horizon + 1)).drop(
            columns=["y", "available_mask"]
        )
        predicted = forecaster.predict(
            build_long_frame(rows + np.arange(1 - window, 1)), futr_df=future
        )
        deciles = predicted.sort_values(["unique_id", "ds"]).filter(like="NHITS").to_numpy()
        return task.build_forecast_table(deciles.mean(1), deciles)

    return forecast
