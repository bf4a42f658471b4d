import pytest

from ropeproof.theory import InputError
from ropeproof.verify.training import recipe_for


def test_the_papers_recipe_is_the_default_for_the_papers_model():
    recipe = recipe_for("number")
    assert (recipe.preset, recipe.layers, recipe.width, recipe.heads) == ("paper", 12, 128, 1)
    assert (recipe.steps, recipe.batch, recipe.measure_every) == (6750, 64, 100)
    assert recipe_for("number", steps=10).preset == "paper"


@pytest.mark.parametrize("change", [{"layers": 1}, {"width": 32}, {"heads": 2}, {"hops": 1}])
def test_another_model_gets_the_fast_recipe_unless_one_is_named(change):
    assert recipe_for("number", **change).preset == "fast"
    assert recipe_for("number", "paper", **change).preset == "paper"


@pytest.mark.parametrize("preset", ["paper", "fast"])
@pytest.mark.parametrize("steps", [None, 10, 20_000])
def test_the_rate_is_positive_up_to_the_last_step(preset, steps):
    recipe = recipe_for("letter", preset, steps=steps)
    for error in (0, 1):
        assert all(0 < recipe.schedule(step, error) <= 1 for step in range(recipe.steps))


def test_only_the_fast_rate_falls_with_the_error():
    fast, paper = recipe_for("letter", "fast"), recipe_for("letter", "paper")
    assert [fast.schedule(500, error) for error in (0.9, 0.4, 0.1, 0)] == [1, 1, 0.5, 0.1]
    assert paper.schedule(3750, 0.9) == paper.schedule(3750, 0) == 0.5


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"preset": "quick"}, "no preset"),
        ({"width": 63}, "multiple of 2"),
        ({"width": 0}, "multiple of 2"),
        ({"width": 12, "heads": 4}, "multiple of 8"),
        ({"heads": 0}, "`heads="),
        ({"layers": 10**9}, "`layers="),
        ({"width": 10**6}, "weights"),
        ({"hops": 8}, "at most 7 hops"),
        ({"steps": -1}, "`steps="),
        ({"samples": 100}, "`samples="),
    ],
)
def test_impossible_settings_are_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        recipe_for("letter", **change)
