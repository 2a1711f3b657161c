"""The only place that imports the two libraries that would report on their use. imkern sends nothing anywhere."""

import os
from importlib import import_module
from typing import Any


def import_onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, at the import
    onnxruntime = import_module("onnxruntime")
    onnxruntime.disable_telemetry_events()  # for a program that imported it earlier
    return onnxruntime


def import_hub() -> Any:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    vars(import_module("huggingface_hub.constants"))["HF_HUB_DISABLE_TELEMETRY"] = True  # likewise
    return import_module("huggingface_hub")
