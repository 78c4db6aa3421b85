import pytest


@pytest.fixture(scope="session", autouse=True)
def provisioned(new_project):
    """The usual platform and toolkit come from the real sources, before any test puts a server in their place."""
    ran = new_project({"a": "true"}).run()
    assert ran.code == 0, ran.stdout + ran.stderr
