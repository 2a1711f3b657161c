"""Which pictures the others are compared with: all of them, or landmarks."""

import numpy as np

from imkern.learn.targets import Targets
from imkern.runtime import warn
from imkern.runtime.errors import require_count
from imkern.runtime.settings import require_memory

# The exact fit is cubic in the pictures. docs/benchmarks.md gives what the landmarks cost in accuracy.
EXACT_LIMIT = 3000
N_LANDMARKS = 1000

WORKING_MATRICES = 6  # of the reference pictures, beside two per term
COORDINATE_COPIES = 4  # that the solver holds of all pictures' coordinates
BYTES_PER_PICTURE = 5e5  # a generous bound on one picture's features, as described and as prepared


def choose_reference(targets: Targets, n_landmarks: int | None, n_terms: int) -> np.ndarray:
    """The indices of the reference pictures, spread over the classes. Work past the memory budget is refused."""
    n = len(targets.values)
    if n_landmarks is not None:
        require_count("n_landmarks", n_landmarks, least=2)
        m = min(n, n_landmarks)
    elif n > EXACT_LIMIT:
        m = N_LANDMARKS
        warn(f"{n} pictures are too many to compare all with all, so {m} of them serve as landmarks")
    else:
        m = n
    n_values = m * m * (2 * n_terms + WORKING_MATRICES) + COORDINATE_COPIES * n * m
    way_out = "Set fewer landmarks (--landmarks, n_landmarks)"
    require_memory(8 * n_values + BYTES_PER_PICTURE * m, f"training on {n} pictures against {m}", way_out)
    return targets.spread_sample(m)
