"""The configuration on the model card of hersxy/era5-t2m-lstm, in Keras on TensorFlow.

Two LSTM layers of 128 with dropout 0.1 read 72 hours of the z-scored target, the calendar and the
position. Adam, MSE, batches of 256, every window in each of at most 20 epochs, and a patience of 2.
On daily tasks the same network reads 30 days of all the targets.
"""

import keras
import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view


def train(task, temp_directory):
    keras.utils.set_random_seed(0)
    wide, horizon, target_count = task.wide_targets, task.horizon, len(task.targets)
    window = 72 if task.step < pd.Timedelta("1D") else 30
    train_end, end = (wide.index.get_loc(time) for time in (task.train_end, task.validation_end))
    values = wide.to_numpy().reshape(len(wide), target_count, -1).transpose(2, 0, 1)
    mean, std = (
        statistic(values[:, : train_end + 1], (0, 1)) for statistic in (np.nanmean, np.nanstd)
    )
    scaled = (values - mean) / std
    coordinates = task.table.groupby("site")[["lat", "lon"]].first()
    coordinates = (
        ((coordinates - coordinates.min()) / (coordinates.max() - coordinates.min()))
        .fillna(0)
        .to_numpy()
    )
    inputs = np.array(
        [
            np.hstack(
                [
                    pd.DataFrame(site_values).ffill().fillna(0),
                    task.compute_calendar_features(wide.index),
                    [position] * len(site_values),
                ]
            )
            for site_values, position in zip(scaled, coordinates, strict=True)
        ],
        np.float32,
    )
    windows = sliding_window_view(inputs, window, 1).swapaxes(2, 3)

    def build_examples(first, last):
        rows = np.arange(first, last - horizon + 1)
        y = sliding_window_view(scaled, horizon, 1)[:, rows + 1].reshape(-1, target_count * horizon)
        is_complete = ~np.isnan(y).any(1)
        return np.concatenate(windows[:, rows - window + 1])[is_complete], y[is_complete].astype(
            np.float32
        )

    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((window, inputs.shape[-1])),
            layers.LSTM(128, return_sequences=True),
            layers.Dropout(0.1),
            layers.LSTM(128),
            layers.Dropout(0.1),
            layers.Dense(target_count * horizon),
        ]
    )
    model.compile(keras.optimizers.Adam(0.001), "mse")
    model.fit(
        *build_examples(window - 1, train_end),
        validation_data=build_examples(train_end, end),
        batch_size=256,
        epochs=20,
        callbacks=[keras.callbacks.EarlyStopping(patience=2, restore_best_weights=True)],
        verbose=2,
    )

    def forecast():
        rows = wide.index.get_indexer(task.issue_times) - window + 1
        predicted = model.predict(np.concatenate(windows[:, rows]), batch_size=256, verbose=0)
        predicted = predicted.reshape(len(values), len(rows), target_count, horizon).transpose(
            1, 2, 0, 3
        )
        return task.build_forecast_table(predicted * std[:, None, None] + mean[:, None, None])

    return forecast
