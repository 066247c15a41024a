"""Digests of everything that decides a result, so that a stale one is never reused."""

import json
import platform
import re
from collections.abc import Iterable, Mapping
from hashlib import file_digest, sha256
from importlib import metadata
from typing import Any
from uuid import uuid4

import attrs
import numpy as np

from octframe import __version__
from octframe.api.registry import UNPACKAGED, registry
from octframe.base.sourcecode import package_digest
from octframe.pipeline.definition import Pipeline
from octframe.pipeline.modelfile import all_stages, model_path


def digest(*values: object) -> str:
    """The SHA-256 of plain values, arrays and attrs classes of them."""
    return sha256(json.dumps(values, default=_plain).encode()).hexdigest()


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return [value.dtype.str, value.shape, sha256(np.ascontiguousarray(value).data).hexdigest()]
    return dict(value) if isinstance(value, Mapping) else attrs.asdict(value, recurse=False)


@attrs.define
class Fingerprints:
    """Digests of pipelines with their code, for one run. `versions` gathers the packages that they use."""

    versions: dict[str, str] = attrs.field(factory=lambda: {"python": platform.python_version()})
    _run: str = attrs.field(factory=lambda: uuid4().hex)
    _sources: dict[str, object] = attrs.field(factory=dict)
    _packages: dict[str, str] = attrs.field(factory=dict)

    def pipeline(self, pipeline: Pipeline) -> str:
        """Changes with a parameter, the start model, and the version or source of any code that runs."""
        filled = pipeline.to_dict() | {"description": "", "credit": ""}
        if pipeline.start:
            with model_path(pipeline.start).open("rb") as file:
                filled["start"] = file_digest(file, "sha256").hexdigest()
        stages = [self._stage(stage) for stage in all_stages(pipeline)]
        return digest(repr(filled), stages, self.versions["python"], __version__, self._package("octframe"))

    def _stage(self, stage: Any) -> object:
        package = registry().package_of(stage)
        if package is UNPACKAGED:
            return self._run  # what a script or notebook defines can change without a trace
        code = self._package(package.name), self._source(type(stage).__module__)
        return stage.name, str(getattr(stage, "version", 1)), package.version, code

    def _package(self, name: str) -> str:
        """The source of a distribution's plugins, and its version with those of what it requires."""
        if name not in self._packages:
            versions, modules = {}, ["octframe"]
            for distribution in _installed([name]):
                needs = [
                    need
                    for need in distribution.requires or ()
                    if not re.search(r"extra *== *.(test|dev)", need)
                ]
                names = (re.split(r"[^\w.-]", need)[0] for need in needs)
                versions = {one.name: one.version for one in (distribution, *_installed(names))}
                modules += [point.module for point in distribution.entry_points.select(group="octframe")]
            self.versions |= versions
            self._packages[name] = digest(versions, [self._source(module) for module in modules])
        return self._packages[name]

    def _source(self, module: str) -> object:
        top = module.partition(".")[0]
        if top not in self._sources:
            self._sources[top] = package_digest(top)
        return self._sources[top]


def _installed(names: Iterable[str]) -> list[metadata.Distribution]:
    return [found for name in names if (found := next(iter(metadata.distributions(name=name)), None))]
