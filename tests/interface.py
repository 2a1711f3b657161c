"""The public interface of the imported imkern, as plain data. A release is pinned by recording it."""

import dataclasses
import importlib
import inspect

import typer.main

from imkern.cli import app

MODULES = [f"imkern{name}" for name in ("", ".models", ".io", ".features", ".kernels", ".mercer", ".learn", ".report")]
# Users hold these without importing them: public functions return them.
RESULTS = {
    "imkern.models.discovery": ["Clusters", "Layout"],
    "imkern.models.estimators": ["Prediction"],
    "imkern.models.evaluation": ["Evaluation"],
    "imkern.models.explanation": ["Explanation", "Witness"],
    "imkern.models.index": ["Hits"],
    "imkern.models.inspection.finding": ["Finding"],
    "imkern.models.inspection.inspector": ["Inspection"],
    "imkern.models.sorter": ["Suspect"],
    "imkern.models.oddness": ["Outliers"],
    "imkern.structures.graphs": ["Graph"],
}


def parameters(function):
    """Each as ``name``, ``name=default``, or with ``*`` in front if it can only be passed by name."""
    listed = []
    for name, parameter in inspect.signature(function).parameters.items():
        prefix = {parameter.KEYWORD_ONLY: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        if not name.startswith("_"):
            listed.append(prefix + name + default)
    return listed


def members(thing):
    """The parameters of a function, or of a class and its methods. An attribute has None."""
    if not inspect.isclass(thing):
        return {"()": parameters(thing)}
    found = {} if issubclass(thing, Exception) else {"()": parameters(thing)}
    if dataclasses.is_dataclass(thing):
        found |= {field.name: None for field in dataclasses.fields(thing) if not field.name.startswith("_")}
    own = {name for base in thing.__mro__ if base.__module__.startswith("imkern") for name in vars(base)}
    for name in sorted(own | {"score", "fit_transform", "get_params"}):
        made_by_sklearn = name.startswith("set_") and name.endswith("_request")
        if hasattr(thing, name) and (name == "__call__" or not name.startswith("_")) and not made_by_sklearn:
            member = getattr(thing, name)
            found[name] = parameters(member) if inspect.isroutine(member) else None
    return found


def python_interface():
    """By the path at which each name is defined: the paths that export it, and its members."""
    exported = {module: importlib.import_module(module).__all__ for module in MODULES}
    found = {}
    for module, names in (exported | RESULTS).items():
        for name in names:
            thing = getattr(importlib.import_module(module), name)
            entry = found.setdefault(f"{thing.__module__}.{name}", {"paths": [], "members": members(thing)})
            entry["paths"].append(f"{module}.{name}")
    return found


def command_interface():
    """Per command: its arguments in order, and each flag's default."""
    found = {}
    for name, command in typer.main.get_command(app).commands.items():
        arguments = [one for one in command.params if one.param_type_name == "argument"]
        options = [one for one in command.params if one.param_type_name == "option"]
        found[name] = {
            "arguments": [{"many": one.nargs != 1, "required": one.required} for one in arguments],
            "flags": {
                flag: "required" if option.required else repr(option.default)
                for option in options
                for flag in option.opts + option.secondary_opts
            },
        }
    return found
