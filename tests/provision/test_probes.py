from dataclasses import replace
from types import SimpleNamespace

import pytest

from cudamatrix.model.errors import ImpossibleCellError
from cudamatrix.provision import probes
from runner.jobs import CAPACITY


@pytest.mark.parametrize(
    ("description", "reason"),
    [
        ("rootless Podman 4.3.1", "Podman 4.3.1 ignores that request"),
        ("Podman 5.4.0-dev", "the engine has none"),
        ("Podman 5.10.0", "the engine has none"),
        ("Docker 4.0.0", "the engine has none"),
    ],
)
def test_only_an_old_podman_is_blamed_for_a_missing_gpu(monkeypatch, description, reason):
    engine = SimpleNamespace(
        capacity=replace(CAPACITY, description=description, is_podman="Podman" in description)
    )
    monkeypatch.setattr(probes, "_succeeds", lambda engine, spec: False)
    with pytest.raises(ImpossibleCellError, match=reason):
        probes.require_gpu(engine, "image")
