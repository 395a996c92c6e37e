"""Temperature and rain forecasts from a site's own observations.

observations = localcast.read("srinagar.csv")
model = localcast.train(observations, horizon=7)
print(model.forecast(observations))
"""

import lazy_loader

__version__ = "0.5.0"

# `__init__.pyi` lists the public names. Each is imported on first use, so that reading a file does
# not import torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
