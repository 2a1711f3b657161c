"""How well a model does on pictures that it has not seen: splits, baselines, metrics, and the verdict in words."""

from imkern.evaluation.evaluating import Evaluation, evaluate

__all__ = ["Evaluation", "evaluate"]
