"""The pretrained network: its sums, how it is had, and what it does for other laboratories."""

import numpy as np
import pytest
from safetensors.numpy import load_file
from scipy.special import erf, softmax

import parfocal
from benchmarks import laboratories
from parfocal import pretrained
from parfocal.cells import network
from parfocal.synthetic.smear import draw_cell
from tests.conftest import missing


@pytest.fixture(scope="module")
def weights_file():
    return pretrained.weights_file(None) or missing("the model cannot be downloaded")


@pytest.fixture
def with_model(embedded, weights_file):
    return embedded | {"cell_model": str(weights_file.parent)}


@pytest.fixture
def no_hub(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr(pretrained, "_next_try", 0)


def in_floats(weights, light):
    """The last layer's tokens, by the paper's equations, for an image of the trained size."""

    def normal(x):
        return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)

    def linear(x, name):
        matrix = weights[f"{name}.weight"]
        product = x * matrix if matrix.ndim == 1 else x @ matrix.reshape(len(matrix), -1).T
        return product + weights[f"{name}.bias"]

    tiles = ((light - network.MEAN) / network.SPREAD)[:112, :112].reshape(8, 14, 8, 14, 3)
    tiles = tiles.transpose(0, 2, 4, 1, 3).reshape(64, -1)
    places = weights["embeddings.position_embeddings"][0]
    x = linear(tiles, "embeddings.patch_embeddings.projection")
    x += places[1:].reshape(37, 37, -1)[:8, :8].reshape(64, -1)
    x = np.vstack([weights["embeddings.cls_token"][0] + places[0], x])
    for layer in (f"encoder.layer.{number}" for number in range(12)):
        seen = linear(normal(x), f"{layer}.norm1")
        query, key, value = (
            linear(seen, f"{layer}.attention.attention.{role}").reshape(65, 6, 64).swapaxes(0, 1)
            for role in ("query", "key", "value")
        )
        mixed = (softmax(query @ key.mT / 8, axis=-1) @ value).swapaxes(0, 1).reshape(65, -1)
        change = linear(mixed, f"{layer}.attention.output.dense")
        x = x + weights[f"{layer}.layer_scale1.lambda1"] * change
        wide = linear(linear(normal(x), f"{layer}.norm2"), f"{layer}.mlp.fc1")
        change = linear(wide * (1 + erf(wide / 2**0.5)) / 2, f"{layer}.mlp.fc2")
        x = x + weights[f"{layer}.layer_scale2.lambda1"] * change
    return normal(x)


def test_the_graph_in_integers_gives_nearly_the_tokens_of_the_equations(weights_file):
    light = np.ones((37 * 14, 37 * 14, 3), np.float32)
    light[:112, :112] = draw_cell("neutrophil", 0).image[40:152, 40:152] / 255
    shown = np.zeros((37, 37), bool)
    shown[:8, :8] = True
    ours = network.Network(weights := load_file(weights_file)).tokens(light, shown)[-1]
    true = in_floats(weights, light)
    assert np.corrcoef((ours - ours.mean(0)).ravel(), (true - true.mean(0)).ravel())[0, 1] > 0.9


def test_other_laboratories_name_a_strangers_cells_and_few_of_her_blasts_as_normal(
    with_model, data
):
    steps = {"pbc": 25, "raabin": 12, "marrow": 8}
    known = [cell for name in steps for cell in laboratories.cells_of(name)[:: steps[name]]]
    asked = laboratories.cells_of("lmu")[::2]
    with parfocal.connect(**with_model) as lab:
        laboratories.add(lab, known, "public")
        assert lab.library("public").described_by == "dinov2-small"
        results = [lab.search(cell.file, "public") for cell in asked]
    truth = np.array([cell.label for cell in asked])
    said = np.array([result.suggestion or "" for result in results])
    likeliest = np.array([next(iter(result.likeliest)) for result in results])
    normal = np.isin(truth, laboratories.NORMAL)
    assert (likeliest == truth)[normal].mean() >= 0.8 and (said == truth)[normal].mean() >= 0.65
    assert ((said != truth) & (said != ""))[normal].mean() <= 0.1
    assert np.isin(said[truth == "blast"], laboratories.NORMAL).mean() <= 0.3
    estimates = [one.assumed_pixel_size_um for one in results if one.pixel_size_source != "unknown"]
    assert len(estimates) > 0.8 * len(asked) and np.median(estimates) == pytest.approx(0.072, 0.1)


def test_a_library_follows_the_model_as_it_comes_and_goes(with_model, no_hub, cell_folder):
    without, image = with_model | {"cell_model": ""}, draw_cell("monocyte", 99).image
    with parfocal.connect(**without) as lab:
        assert lab.add_cells(cell_folder, "blood").described_by == "built-in"
        ids, first = [cell.id for cell in lab.cells("blood")], lab.search(image, "blood")
    with parfocal.connect(**with_model) as lab:
        assert lab.search(image, "blood") == first  # a search alone waits for no rebuild
        assert lab.add_cells(cell_folder, "blood").already_there == len(ids)
        assert lab.library("blood").described_by == "dinov2-small"
        assert lab.search(image, "blood").suggestion == first.suggestion == "monocyte"
    with parfocal.connect(**without) as lab:
        assert lab.search(image, "blood") == first
        assert lab.library("blood").described_by == "built-in"
        assert [cell.id for cell in lab.cells("blood")] == ids


def test_a_folder_without_the_right_weights_is_named(embedded, tmp_path):
    image = draw_cell("monocyte", 0).image
    with pytest.raises(parfocal.BadInput, match=r"a folder that holds model\.safetensors"):
        parfocal.connect(**embedded, cell_model=str(tmp_path))
    (tmp_path / "model.safetensors").write_bytes(b"other weights")
    with parfocal.connect(**embedded, cell_model=str(tmp_path)) as lab:
        with pytest.raises(parfocal.BadInput, match="is damaged, or is not facebook/dinov2-small"):
            lab.add_cell(image, "blood", label="monocyte")
        assert lab.libraries() == []


def test_a_laboratorys_own_normal_cells_do_not_make_most_of_its_blasts_normal(laptop, data):
    cells = laboratories.cells_of("marrow")[::4]
    laboratories.add(laptop, [cell for cell in cells if cell.label in laboratories.NORMAL], "own")
    blasts = [laptop.search(cell.file, "own") for cell in cells if cell.label == "blast"]
    assert np.mean([result.suggestion is not None for result in blasts]) <= 0.5
