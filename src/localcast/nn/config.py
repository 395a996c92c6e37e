"""The tuned constants of training. None affects the forecasts of a stored model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DeviceSelectionConfig:
    """The thresholds above which the device "auto" is CUDA."""

    min_gpu_workload: int = 6_000_000
    """Steps × batch size × width² × layers. Below this, kernel launch overhead dominates on a GPU.
    It was measured on one machine."""
    unfused_workload_factor: int = 10
    """Multiplies the threshold for the ReLU LSTM, which launches kernels at every step."""


@dataclass(frozen=True)
class AdamConfig:
    """The hyperparameters of AdamW. The defaults are Keras's Adam, which the presets reproduce."""

    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-7
    weight_decay: float = 0.0


@dataclass(frozen=True)
class MuonConfig:
    """The hyperparameters of Muon, for a training of at most a few hundred updates."""

    momentum: float = 0.9
    """It averages about 10 updates. The usual 0.95 would average half of the shortest training."""
    weight_decay: float = 0.05
    """Decoupled. It bounds the weights, since an orthogonalized update does not shrink."""
    newton_schulz_steps: int = 4
    """One fewer than usual, because each costs three matrix products per parameter and update."""
    adam: AdamConfig = AdamConfig(beta2=0.98, epsilon=1e-8, weight_decay=0.05)
    """For biases and embeddings. `beta2` averages about 50 updates, where 0.999 needs 1000."""
    adam_learning_rate_factor: float = 0.1
    """AdamW moves each element by about its learning rate, and Muon by that over the square root
    of the matrix's width, which is of the order of 10."""


@dataclass(frozen=True)
class SequenceAugmentationConfig:
    """The random perturbations of the residual networks' training sequences."""

    site_dropout_rate: float = 0.1
    """The fraction of sequences whose site is masked, to train the embedding of unseen sites."""
    head_jitter_std: float = 0.25
    """The scale of a random offset per sequence on the head's inputs, against memorization."""


@dataclass(frozen=True)
class ResidualTrainingConfig:
    """The training constants of the residual networks."""

    optimizer: MuonConfig = MuonConfig()
    augmentation: SequenceAugmentationConfig = SequenceAugmentationConfig()
    warmup_fraction: float = 0.1
    """The fraction of the updates in which the learning rate rises. Muon's updates have their full
    size from the start, while the momentum is still noisy."""
    max_validation_forecasts: int = 8000
    """Bounds the time of the early-stopping loss, which is computed after each epoch."""


@dataclass(frozen=True)
class WindowTrainingConfig:
    """The training constants of the window networks."""

    optimizer: AdamConfig = AdamConfig()
    max_epoch_windows: int = 150_000
    """Bounds the time of an epoch. A larger dataset is resampled in each epoch."""
    max_validation_windows: int = 50_000
    """Bounds the time of the validation loss, which is computed after each epoch."""
    max_shard_states: int = 1_180_000
    """Steps × windows × hidden units in one shard of a batch on a CPU: 64 windows of the era5
    preset. Its four shards run in parallel, in no more CPU time than the whole batch. Shards of 16
    windows save 15% for its LSTM, but cost 60% more for a GRU. It was measured on one machine."""


DEVICE_SELECTION = DeviceSelectionConfig()
RESIDUAL_TRAINING = ResidualTrainingConfig()
WINDOW_TRAINING = WindowTrainingConfig()
