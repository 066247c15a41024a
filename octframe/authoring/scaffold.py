"""Writing a new plugin package: a working class, files that use it, and tests."""

import re
from importlib.util import find_spec
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from octframe.api.analysis import Measurer
from octframe.api.hookspecs import CONTRACT
from octframe.api.metrics import Metric
from octframe.api.registry import PROTOCOLS, registry
from octframe.api.stages import KINDS, FeatureExtractor, Preprocessor, TextureDescriptor
from octframe.authoring.reference import KEY_OF
from octframe.base.errors import PluginError
from octframe.base.files import PathLike, write_atomically
from octframe.pipeline.definition import FORMAT, KEYS, SLOT_OF

MAX_NAME = 50

_TEMPLATES = Path(__file__).with_name("templates")
_SEGMENT = "octframe segment eyes/dataset.csv --settings settings.yaml -o results"
_COMMANDS = {
    "stage": "octframe study {name}-study eyes/dataset.csv -o study",
    "measurement": _SEGMENT,
    "check": _SEGMENT,
    "metric": "octframe evaluate retina eyes/dataset.csv --metric {name} -o evaluation",
}


def new_plugin(folder: PathLike, kind: str = "feature-extractor") -> str:
    """Write a plugin into a new folder.

    Args:
        folder: Its name, in lower case, also names the stage, measurement, check or metric.
        kind: Such as "classifier" or "quality-check".

    Returns:
        The command that tries it on a data set, once it is installed.
    """
    target, protocol = Path(folder), _protocol(kind)
    name = target.name.lower()
    words = re.findall("[a-z0-9]+", name)
    module = "_".join(words if words[:1] == ["octframe"] and words[1:] else ["octframe", *words])
    if target.exists() or target.is_symlink():
        raise PluginError(f"{target}: this exists already, and is left as it is; choose another name")
    _check_name(name, module, protocol)
    texture, part = protocol is TextureDescriptor, registry().catalogue_of(protocol).sort
    base = "choroid-texture" if texture else "forest"
    values = {
        "name": name,
        "module": module,
        "distribution": module.replace("_", "-"),
        "cls": "My" * name[0].isdigit() + "".join(map(str.capitalize, words)) + protocol.__name__,
        "kind": protocol.__name__,
        "part": part,
        "key": KEY_OF[protocol],
        "command": _COMMANDS[part].format(name=name),
        "contract": CONTRACT,
        "base": base,
        "bar": "accuracy > 0.7" if texture else "mae_px < 3",
    }
    family = "stage" if protocol in KINDS else "analysis"
    templates = {
        "pyproject.toml": "pyproject.toml",
        "README.md": f"{family}/README.md",
        f"{module}/__init__.py": f"{family}/__init__.py",
        f"{module}/{part}.py": f"kinds/{protocol.__name__}.py",
        f"tests/test_{part}.py": f"{family}/test_{part}.py",
    }
    files = {
        path: Template((_TEMPLATES / f"{template}.tmpl").read_text("utf-8")).substitute(values)
        for path, template in templates.items()
    }
    if protocol in KINDS:
        study = {"octframe": FORMAT, "description": f"Does {name} improve on {base}?", "folds": 5}
        study["pipelines"] = {base: base, name: f"{name}.yaml"}
        files[f"{module}/{name}-study.yaml"] = _yaml(study)
        files[f"{module}/{name}.yaml"] = _yaml(_pipeline(base, name, protocol))
    elif protocol is not Metric:
        files["settings.yaml"] = _yaml({"octframe": FORMAT, KEY_OF[protocol]: [{"use": name}]})
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=target.parent) as partial:
        for path, text in files.items():
            write_atomically(Path(partial, name, path), text)
        Path(partial, name).rename(target)
    return str(values["command"])


def _protocol(kind: str) -> type:
    """The kind that is meant by `feature-extractor`, `FeatureExtractor` or `extractor`."""
    spellings = {each: re.findall("[A-Z][a-z]+", each.__name__) for each in PROTOCOLS}
    spellings[Measurer] = ["Measurement"]
    for protocol, words in spellings.items():
        if re.sub("[-_ ]", "", kind).lower() in map(str.lower, (protocol.__name__, words[-1])):
            return protocol
    choices = ", ".join("-".join(words).lower() for words in spellings.values())
    raise PluginError(f"there is no kind of plugin '{kind}'; choose from: {choices}")


def _check_name(name: str, module: str, protocol: type) -> None:
    number = re.fullmatch(r"[\d._]+(e-?\d+)?", name)
    if number or len(name) > MAX_NAME or not re.fullmatch(r"[a-z0-9]([a-z0-9_.-]*[a-z0-9])?", name):
        raise PluginError(
            f"'{name}' cannot name a plugin; use a word of up to {MAX_NAME} letters a to z and digits, "
            "with - _ or . inside, as in my-stage"
        )
    found = registry()
    others = ((found.pipelines, name), (found.studies, f"{name}-study")) if protocol in KINDS else ()
    for catalogue, key in ((found.catalogue_of(protocol), name), *others):
        if key in catalogue:
            raise PluginError(
                f"the {catalogue.sort} name '{key}' belongs to {catalogue.package(key)}; choose another"
            )
    if find_spec(module):
        raise PluginError(f"the module {module} is installed already; choose another name than '{name}'")


def _pipeline(base: str, name: str, protocol: type) -> dict[str, Any]:
    """The bundled pipeline with the new stage added to its slot, or in the place of what was there."""
    data = yaml.safe_load(registry().pipelines[base].read_bytes())
    slot, stage = SLOT_OF[protocol], {"use": name}
    if protocol in (Preprocessor, FeatureExtractor):
        data[slot].append(stage)
    else:
        data[slot] = [stage] if slot in ("features", "refine") else stage
    data["description"] = f"The pipeline {base}, with {name}."
    return {key: data[key] for key in ("octframe", "task", *KEYS[data["task"]]) if key in data}


def _yaml(data: dict[str, Any]) -> str:
    return yaml.safe_dump(data, sort_keys=False, default_flow_style=None, width=110)
