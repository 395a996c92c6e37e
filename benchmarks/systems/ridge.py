"""Ridge regression per site on lagged anomalies of all targets, with residual quantiles."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.linear_model import LinearRegression, RidgeCV
from tasks import QUANTILE_LEVELS


def train(task, temp_directory):
    wide, horizon = task.wide_targets, task.horizon
    annual = task.compute_calendar_features(wide.index, 3, 0)
    cycles = task.compute_calendar_features(wide.index, 0, 4)
    interactions = (annual[:, :, None] * cycles[:, None]).reshape(len(wide), -1)
    seasonal_features = np.hstack([annual, cycles, interactions])
    lag_count, is_training = (48 if cycles.size else 10), wide.index <= task.validation_end
    climatology = wide.copy()
    for column, values in wide.items():
        is_valid = is_training & values.notna()
        climatology[column] = (
            LinearRegression()
            .fit(seasonal_features[is_valid], values[is_valid])
            .predict(seasonal_features)
        )
    anomaly = wide - climatology
    filled = anomaly.ffill(limit=3).fillna(0)
    rolling_mean = filled.rolling("30D").mean()

    def build_design_matrix(site, rows):
        site_anomalies, site_rolling_mean = (
            frame.xs(site, axis=1, level="site").to_numpy() for frame in (filled, rolling_mean)
        )
        windows = sliding_window_view(site_anomalies, lag_count, 0)[rows - lag_count + 1]
        return np.hstack([windows.reshape(len(rows), -1), site_rolling_mean[rows]])

    rows, fits = np.arange(lag_count, is_training.sum() - horizon), {}
    for column, values in anomaly.items():
        x = build_design_matrix(column[1], rows)
        y = sliding_window_view(values.to_numpy(), horizon)[rows + 1]
        is_complete = ~np.isnan(y).any(1)
        model = RidgeCV(np.logspace(0, 6, 7), alpha_per_target=True).fit(
            x[is_complete], y[is_complete]
        )
        fits[column] = (
            model,
            np.quantile(y[is_complete] - model.predict(x[is_complete]), QUANTILE_LEVELS, axis=0).T,
        )

    def forecast():
        rows, means, deciles = wide.index.get_indexer(task.issue_times), [], []
        for column, (model, residual_quantiles) in fits.items():
            valid_time_climatology = sliding_window_view(climatology[column].to_numpy(), horizon)[
                rows + 1
            ]
            means.append(
                valid_time_climatology + model.predict(build_design_matrix(column[1], rows))
            )
            deciles.append(means[-1][..., None] + residual_quantiles)
        return task.build_forecast_table(np.stack(means, 1), np.stack(deciles, 1))

    return forecast
