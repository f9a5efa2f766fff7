from dataclasses import replace

import numpy as np
import pytest
import torch

from octvessel_cli.errors import UsageError
from octvessel_cli.lab.evaluation.experiment import answer
from octvessel_cli.lab.evaluation.scores import dice
from octvessel_cli.lab.training import islam, model_folder, recipes, vessels
from octvessel_cli.lab.training.recipes import Recipe, learned_tracings, train
from octvessel_cli.vessels.models import METHODS, read_model, with_stride
from tests.traced import picture_case

CPU = torch.device("cpu")
CASES = [picture_case(0), picture_case(1)]


@pytest.fixture(autouse=True)
def small_and_often_saved(monkeypatch):
    monkeypatch.setattr(islam, "BATCH", 2)
    monkeypatch.setattr(vessels, "PATCH", 32)
    run = recipes.Run
    monkeypatch.setattr(recipes, "Run", lambda *given: replace(run(*given), checkpoint_every=2))


@pytest.mark.parametrize(
    ("method", "steps"), [("islam", 60), ("default", 60), ("hu", None), ("niemeijer", None)]
)
def test_every_method_learns_from_tracings(method, steps):
    arrays, card = train(Recipe(method, CASES, given_steps=steps), CPU)
    unseen = picture_case(7)
    found = answer(METHODS[method](arrays, with_stride(card, 16).settings, CPU), unseen)
    assert dice(found.mask, unseen.truth) > 0.7


@pytest.mark.parametrize("method", ["islam", "default"])
def test_a_stopped_training_goes_on_to_the_same_weights(tmp_path, method):
    def stop(step, _):
        if step == 3:
            raise KeyboardInterrupt

    recipe, steps = Recipe(method, CASES, given_steps=4, seed=5), []
    with pytest.raises(KeyboardInterrupt):
        model_folder.train_into(tmp_path, recipe, CPU, progress=stop)
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint.safetensors"]
    with pytest.raises(UsageError, match="other data or settings"):
        model_folder.train_into(tmp_path, replace(recipe, cases=CASES[:1]), CPU)
    model_folder.train_into(tmp_path, recipe, CPU, progress=lambda step, _: steps.append(step))
    assert steps == [3, 4]
    resumed, whole, other = (
        read_model(tmp_path)[0],
        train(recipe, CPU)[0],
        train(replace(recipe, seed=6), CPU)[0],
    )
    assert all(np.array_equal(resumed[name], whole[name]) for name in whole)
    assert not np.array_equal(whole["head.weight"], other["head.weight"])


def test_fine_tuning_starts_from_the_model_and_remembers_what_it_learned():
    shipped = read_model("default")
    once = train(Recipe("default", CASES[:1], start=shipped, given_steps=2), CPU)
    _, card = train(Recipe("default", CASES[1:], start=once, given_steps=1), CPU)
    assert 0 < np.abs(once[0]["head.weight"] - shipped[0]["head.weight"]).max() < 0.01
    assert learned_tracings(card) == {case.fingerprint for case in CASES}
