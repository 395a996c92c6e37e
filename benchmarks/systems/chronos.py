"""amazon/chronos-2 with no training: 1,024 steps of context, and a site's targets as one group."""

import numpy as np
import torch
from chronos import Chronos2Pipeline

CONTEXT_LENGTH = 1024
QUANTILE_LEVELS = [level / 20 for level in range(1, 20)]


def train(task, temp_directory):
    pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")

    def forecast():
        values = (
            task.wide_targets.to_numpy(np.float32)
            .reshape(len(task.wide_targets), len(task.targets), -1)
            .T
        )
        end_indices = task.wide_targets.index.get_indexer(task.issue_times) + 1
        contexts = [
            torch.tensor(site_values[:, max(end_index - CONTEXT_LENGTH, 0) : end_index])
            for end_index in end_indices
            for site_values in values
        ]
        quantiles, _ = pipeline.predict_quantiles(
            contexts, task.horizon, QUANTILE_LEVELS, batch_size=64
        )
        quantiles = torch.stack(quantiles).numpy()
        quantiles = quantiles.reshape(len(end_indices), len(values), *quantiles.shape[1:]).swapaxes(
            1, 2
        )
        # Chronos's point forecast is the median, so average the levels 0.05, 0.15, ..., 0.95.
        return task.build_forecast_table(quantiles[..., ::2].mean(-1), quantiles[..., 1::2])

    return forecast
