"""localcast's era5 preset, for hourly tasks. `keras.py` is the same model in Keras."""

from functools import partial

from systems import localcast

train = partial(localcast.train, preset="era5")
