"""Safe-ABL: learn a perception network and find the wrong Prolog rules, from examples alone.

Names are imported when first used, so that working with rule files does not load torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from abl.classifier import RuleClassifier as RuleClassifier
    from abl.cross_validation import cross_validate as cross_validate
    from abl.data.examples import Examples as Examples
    from abl.data.tables import read_table as read_table
    from abl.fitting import fit as fit
    from abl.kb.errors import AblError as AblError
    from abl.kb.errors import DataWarning as DataWarning
    from abl.kb.rules import Rules as Rules
    from abl.loss import AbductionLoss as AbductionLoss
    from abl.model import Model as Model
    from abl.model import load as load
    from abl.settings import Settings as Settings

_HOMES = {
    "AbductionLoss": "loss",
    "AblError": "kb.errors",
    "DataWarning": "kb.errors",
    "Examples": "data.examples",
    "Model": "model",
    "RuleClassifier": "classifier",
    "Rules": "kb.rules",
    "Settings": "settings",
    "cross_validate": "cross_validation",
    "fit": "fitting",
    "load": "model",
    "read_table": "data.tables",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'abl' has no attribute '{name}'")
    return getattr(import_module(f"abl.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)
