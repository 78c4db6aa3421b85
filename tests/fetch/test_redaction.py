import pytest

from cudamatrix.fetch.redaction import mask_paths, redacted

INDEX = "https://index.example/aB3dEf9h1/acme/python/simple"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f"Looking in indexes: {INDEX}", "Looking in indexes: https://index.example/***/***/python/simple"),
        ("https://index.example:443/aB3dEf9h1/acme/f/x.whl", "https://index.example:443/***/***/f/x.whl"),
        ('"GET /aB3dEf9h1/acme/python/simple/x/ HTTP/1.1"', '"GET /***/acme/python/simple/x/ HTTP/1.1"'),
        ("/home/acme/python https://other.example/acme", "/home/acme/python https://other.example/acme"),
    ],
)
def test_a_mirrors_path_is_hidden_and_the_same_words_elsewhere_are_not(text, shown):
    assert mask_paths(text, [INDEX]) == shown


@pytest.mark.parametrize(
    "variable",
    [
        "PIP_INDEX_URL",
        "PIP_EXTRA_INDEX_URL",
        "PIP_FIND_LINKS",
        "CONDA_CHANNEL_ALIAS",
        "CUDAMATRIX_NVIDIA_MIRROR",
    ],
)
@pytest.mark.parametrize("token", ["secret", "s%2Fecret9token"])
def test_each_setting_that_names_a_mirror_counts(monkeypatch, variable, token):
    monkeypatch.setenv(variable, f"https://user:password@mirror.example/{token}/")
    message = f"cannot fetch https://user:password@mirror.example/{token}/file?key=value: it answered 403"
    assert redacted(message) == "cannot fetch https://mirror.example/***/file: it answered 403"
