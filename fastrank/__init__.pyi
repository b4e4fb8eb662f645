from . import exact as exact
from . import kernels as kernels
from . import learn as learn
from . import plot as plot
from ._advice.advise import Advice as Advice
from ._advice.advise import advise as advise
from ._analysis.result import Result as Result
from ._base.errors import InputError as InputError
from ._model.model import Model as Model
from ._model.scenario import Scenario as Scenario
from ._observed.auc import auc as auc
from ._observed.auc import metric as metric
from ._observed.delong import delong as delong
from ._observed.delong import delong_test as delong_test
from ._observed.fuse import fuse as fuse
from ._observed.fuse import ranks as ranks
from ._observed.fusion import Fusion as Fusion
from ._observed.roc import Roc as Roc
from ._observed.roc import roc as roc
from ._rules.fuser import Fuser as Fuser
from ._rules.metrics import Metric as Metric
from ._rules.perceptrons import advisor_weights as advisor_weights
from ._run import run as run
from ._simulation.blocks import Block as Block
from ._simulation.blocks import blocks as blocks
from ._simulation.power import Power as Power
from ._simulation.power import SampleSize as SampleSize
from ._simulation.power import positives_for_power as positives_for_power
from ._simulation.power import power as power
from ._simulation.sample import sample as sample
from ._simulation.sample import thinned_sample as thinned_sample
from ._simulation.simulate import simulate as simulate
from ._simulation.study import Study as Study
from ._store.results_file import Results as Results
from ._store.results_file import load as load

__version__: str
__all__: list[str]
