"""Is a Gram matrix positive definite, how likely is that, and what to do if it is not."""

from imkern.mercer.bounds import DominanceBound, dominance_bound, mcdiarmid, modified_mcdiarmid
from imkern.mercer.diagnosis import Diagnosis, diagnose
from imkern.mercer.repairs import Clip, Flip, LargeDiagonal, Shift, Square
from imkern.mercer.sweep import Sweep, sweep_sigma

__all__ = [
    "Clip",
    "Diagnosis",
    "DominanceBound",
    "Flip",
    "LargeDiagonal",
    "Shift",
    "Square",
    "Sweep",
    "diagnose",
    "dominance_bound",
    "mcdiarmid",
    "modified_mcdiarmid",
    "sweep_sigma",
]
