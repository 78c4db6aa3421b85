"""Each field of each part of a recipe changes its key, or is listed with the reason that it need not."""

from dataclasses import fields, replace
from functools import partial

import pytest

from cudamatrix import recipe as recipes
from cudamatrix.recipe import Install, Layer, Limits, Recipe, Step, VolumeSpec


def files(*arguments, **keywords):
    return []


def other_files(*arguments, **keywords):
    return []


STEP = Step("title", partial(files, "a"), "packages.sh", ("gcc",))
OTHER_STEP = replace(STEP, arguments=("clang",))
VOLUME, OTHER_VOLUME = VolumeSpec(STEP, ("/a",)), VolumeSpec(OTHER_STEP, ("/a",))
LAYER = Layer(STEP)
INSTALL = Install("name", "kind", "12.8.1", "assembled", "/root", "/root/lib", ("/root",))
RECIPE = Recipe("debian-12", "base", (INSTALL,))

# For each type: an example, the key that it gives, and another value for each field that must change that.
CASES = {
    Step: (
        STEP,
        lambda step: step.key,
        {"files": None, "script": "distro.sh", "arguments": (), "sourced": ("collect.sh",), "online": True},
    ),
    VolumeSpec: (
        VOLUME,
        lambda volume: RECIPE.with_volume(volume).key,
        {
            "step": OTHER_STEP,
            "directories": ("/b",),
            "platform": "debian-13",
            "cache_bust": "2",
            "laid_over": "/b",
        },
    ),
    Layer: (
        LAYER,
        lambda layer: RECIPE.with_layer(layer).key,
        {"step": OTHER_STEP, "volumes": (VOLUME,), "sets_env": True, "cache_bust": "2"},
    ),
    Install: (
        INSTALL,
        lambda install: replace(RECIPE, installs=(install,)).key,
        {
            "name": "other",
            "kind": "other",
            "release": "12.8.0",
            "fidelity": "vendor",
            "root": "/other",
            "lib": "/root/lib64",
            "directories": ("/other",),
            "python": "3.12",
            "system": "/system",
            "env": {"A": "1"},
            "components": ("cublas",),
            "on_request": ("cublas",),
            "notes": ("other",),
            "cannot_tell": {"undefined": "the stub is older"},
        },
    ),
    Recipe: (
        RECIPE,
        lambda recipe: recipe.key,
        {
            "platform": "debian-13",
            "base": "other",
            "installs": (INSTALL, INSTALL),
            "python": "3.12",
            "resolved": {"cmake": "4.0.0"},
            "layers": (LAYER,),
            "volumes": (VOLUME,),
            "systems": ("/system",),
            "check_systems": ("/system",),
            "env": {"A": "1"},
            "path": ("/bin",),
            "notes": ("A note.",),
        },
    ),
}
NOT_IN_THE_KEY = {
    Step: {"title", "size", "room", "explain"},  # for messages alone
    VolumeSpec: {"runs_in", "eviction_group"},  # the step's arguments say what matters of the first; eviction
    Layer: {"own", "eviction_group"},  # a step that meets a limit leaves nothing; eviction
    Install: {"volumes", "layers", "python_layers"},  # they become the recipe's own
    Recipe: {"linked"},  # they are among its volumes, and those of each later layer
}


@pytest.mark.parametrize("kind", CASES)
def test_each_field_changes_the_key(kind):
    example, key_of, changes = CASES[kind]
    assert {field.name for field in fields(kind)} == changes.keys() | NOT_IN_THE_KEY[kind]
    assert key_of(replace(example)) == key_of(example)
    for name, value in changes.items():
        assert key_of(replace(example, **{name: value})) != key_of(example), name


def test_wording_and_limits_make_nothing_again():
    assert replace(STEP, title="other", size=1, room=lambda: 1, explain={"a": "b"}).key == STEP.key
    assert (
        RECIPE.with_layer(replace(LAYER, own=Limits(1, 1), eviction_group="a")).key
        == RECIPE.with_layer(LAYER).key
    )


def test_the_function_that_gives_the_files_and_its_arguments_are_in_the_key():
    functions = [
        partial(files, "a"),
        partial(files, "b"),
        partial(files, "a", b=1),
        partial(other_files, "a"),
    ]
    assert len({replace(STEP, files=function).key for function in functions}) == len(functions)


def test_an_argument_whose_content_cannot_be_told_is_refused():
    with pytest.raises(TypeError, match="cannot be part of a key"):
        _ = replace(STEP, files=partial(files, object())).key


@pytest.mark.parametrize("edited", ["main.sh", "sourced.sh", "online.sh"])
def test_the_text_of_each_script_is_in_the_key(edited, tmp_path, monkeypatch):
    monkeypatch.setattr(recipes, "IMAGES", tmp_path)
    (tmp_path / "steps").mkdir()
    for name in ("main.sh", "sourced.sh", "online.sh"):
        (tmp_path / "steps" / name).write_text("true")
    step = Step("title", script="main.sh", sourced=("sourced.sh",), online=True)
    before = step.key
    (tmp_path / "steps" / edited).write_text("false")
    assert replace(step).key != before


def test_a_layer_changes_the_images_from_its_own_on():
    first = RECIPE.with_layer(LAYER).with_layer(LAYER).with_layer(LAYER)
    second = RECIPE.with_layer(LAYER).with_layer(Layer(OTHER_STEP)).with_layer(LAYER)
    same = [one == other for one, other in zip(first.image_keys, second.image_keys, strict=True)]
    assert same == [True, True, False, False]


def test_only_a_linked_volume_is_part_of_later_images():
    def image(volume, linked):
        return RECIPE.with_volume(volume, linked=linked).with_layer(LAYER).image_keys[-1]

    assert image(VOLUME, True) != image(OTHER_VOLUME, True)
    assert image(VOLUME, False) == image(OTHER_VOLUME, False)


def test_a_refreshed_layer_evicts_the_old_one():
    def group(layer):
        return RECIPE.with_layer(layer).eviction_group(1)

    assert group(replace(LAYER, cache_bust="2")) == group(LAYER) != group(Layer(OTHER_STEP))
