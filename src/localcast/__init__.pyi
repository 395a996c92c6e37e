from .api.archives import Archived as Archived
from .api.archives import archive as archive
from .api.backtests import Backtest as Backtest
from .api.comparison import Comparison as Comparison
from .api.comparison import compare as compare
from .api.data import inspect as inspect
from .api.data import read as read
from .api.fetching import Fetched as Fetched
from .api.fetching import fetch as fetch
from .api.forecasts import Forecast as Forecast
from .api.forecasts import Scenarios as Scenarios
from .api.model import Model as Model
from .api.model import load as load
from .api.model import train as train
from .api.observations import Observations as Observations
from .api.runs import Run as Run
from .api.runs import demo as demo
from .api.runs import run as run
from .api.updates import Update as Update
from .api.updates import update as update
from .core.diagnostics import Diagnostic as Diagnostic
from .core.errors import ComputationError as ComputationError
from .core.errors import InputError as InputError
from .core.errors import LocalcastError as LocalcastError
from .core.errors import ResourceError as ResourceError
from .providers.errors import ServiceError as ServiceError

__version__: str
