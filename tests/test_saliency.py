import importlib.util
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from demo_clip import THINGS
from hypothesis import given
from hypothesis import strategies as st

from helpers import job, need, photo, statuses
from pano_batch.errors import UsageError
from pano_batch.pictures import resize
from pano_batch.saliency import metrics
from pano_batch.saliency.classical.domains import DOMAINS
from pano_batch.saliency.classical.model import BIASES, METHODS, ComposedModel
from pano_batch.saliency.contents import Box, Subject
from pano_batch.saliency.evaluation import score_maps
from pano_batch.saliency.gaze import fixated_pixels
from pano_batch.saliency.graph import GRAPH
from pano_batch.saliency.labelled import read_examples
from pano_batch.saliency.models import SHIPPED, choose_model, load_model, renamed
from pano_batch.saliency.networks.export import export
from pano_batch.saliency.networks.files import load_network, write_tensors
from pano_batch.saliency.networks.inference import NetworkModel, load_for_inference
from pano_batch.saliency.networks.unet import SphericalUNet
from pano_batch.sphere.geometry import angles_between_deg, map_directions, rotation, solid_angles, to_directions
from pano_batch.sphere.sampling import rotate

AREAS = solid_angles(128, 256)


def spot():
    """Yellow on grey, on the seam, a little above the equator."""
    picture = np.random.default_rng(0).integers(100, 112, (256, 512, 3), dtype=np.uint8)
    picture[110:130, -10:] = picture[110:130, :10] = (255, 240, 40)
    return picture


def on_and_beside_things(density):
    yaws_deg, pitches_deg = np.array([(thing.yaw_deg, thing.pitch_deg) for thing in THINGS.values()]).T
    return (density[fixated_pixels(yaws_deg + turn, pitches_deg, height=128, width=256)] for turn in (0, 33))


@pytest.fixture(scope="module")
def default():
    return load_model(choose_model("default"), device="cpu")


@pytest.fixture(scope="module")
def pysaliency():
    """Its two modules of metrics. The package itself can't be imported with today's setuptools."""
    package = importlib.util.find_spec("pysaliency")
    need(package, "needs pysaliency")
    found, np.trapz = {}, np.trapezoid  # it uses the old name
    for name in ("metrics", "numba_utils"):
        spec = importlib.util.spec_from_file_location(name, Path(package.origin).with_name(f"{name}.py"))
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        found |= vars(module)
    return found


@given(seed=st.integers(0, 2**32))
def test_metrics_equal_pysaliencys_with_uniform_weights(pysaliency, seed):
    random = np.random.default_rng(seed)
    ours, truth = (random.integers(1, 60, (2, 16, 32)) ** 2).astype(float)  # with ties
    fixated, weights = (random.integers(16, size=40), random.integers(32, size=40)), np.full((16, 32), 1 / 512)
    unfixated = np.ones(ours.shape, bool)
    unfixated[fixated] = False
    for name, theirs in {"CC": "CC", "SIM": "SIM", "KLD": "MIT_KLDiv"}.items():
        assert metrics.MAP_METRICS[name](ours, truth, weights) == pytest.approx(pysaliency[theirs](ours, truth))
    roc = pysaliency["general_roc_numba"]
    assert [metric(ours, fixated, weights) for metric in metrics.FIXATION_METRICS.values()] == pytest.approx(
        [
            roc(ours[fixated], ours[unfixated], judd=1)[0],
            roc(ours[fixated], ours.ravel())[0],
            pysaliency["NSS"](ours, *fixated[::-1]).mean(),
        ]
    )


def test_a_pixel_of_double_weight_counts_as_two():
    ours, truth = np.random.default_rng(0).random((2, 3, 8)) ** 3
    weights, doubled = np.repeat([[1], [2], [1]], 8, axis=1) / 32, [0, 1, 1, 2]
    for metric in metrics.MAP_METRICS.values():
        assert metric(ours, truth, weights) == pytest.approx(
            metric(ours[doubled], truth[doubled], np.full((4, 8), 1 / 32))
        )


def test_f_measure():
    ours, truth = np.array([[1, 1, 0, 0, 0, 0, 0, 0.0]]), np.array([[0, 1, 1, 1, 0, 0, 0, 0.0]])
    assert metrics.f_measure(ours, truth, np.full((1, 8), 1 / 8)) == pytest.approx(
        1.3 * (1 / 2) * (1 / 3) / (0.3 / 2 + 1 / 3)
    )


def test_the_shipped_model_is_small_and_looks_at_things(default, bay):
    (density,) = default.predict([bay])
    on, beside = on_and_beside_things(density)
    assert SHIPPED["default"].stat().st_size < 15e6
    assert (density.shape, density.max()) == ((128, 256), 1)
    assert np.all(on > 1.5 * beside)


def test_it_wraps_at_the_seam_and_ignores_its_company(default, bay):
    plain, turned = default.predict([bay, np.roll(bay, 192, axis=1)])
    assert np.abs(np.roll(plain, 48, axis=1) - turned).max() < 1e-3
    assert np.array_equal(default.predict([bay])[0], plain)


def test_the_graph_gives_what_the_torch_network_does(default, bay):
    """If not, run `python -m pano_batch.saliency.networks.export`."""
    (ours,), (contents,) = default.predict_with_contents([bay])
    (theirs,), (exact,) = load_for_inference(SHIPPED["default"], device="cpu").predict_with_contents([bay])
    assert np.abs(ours - theirs).max() < 1e-4
    assert [one.box.yaw_deg for one in contents.subjects] == pytest.approx(
        [one.box.yaw_deg for one in exact.subjects], abs=0.01
    )
    for name in ("patches", "lettering", "features"):
        assert np.abs(getattr(contents, name).astype(int) - getattr(exact, name)).max() <= 1


@pytest.mark.filterwarnings("ignore")  # that the trace suits only one size of picture
def test_the_graph_can_be_made_again(tmp_path):
    shutil.copy(SHIPPED["default"], tmp_path)
    (tmp_path / "again.onnx").write_bytes(export())
    picture, maps = np.random.default_rng(0).random((1, 3, 256, 512), np.float32), []
    for network in map(cv2.dnn.readNetFromONNX, (str(tmp_path / "again.onnx"), str(GRAPH))):
        network.setInput(picture)
        maps.append(network.forward("map"))
    assert np.allclose(*maps, atol=1e-5)


def test_the_default_model_needs_no_torch():
    code = "import sys, numpy, pano_batch; pano_batch.analyze(numpy.zeros((64, 128, 3), 'u1')); print(*sys.modules)"
    assert "torch" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_padded_batches_and_half_precision_give_the_same_maps(default, bay):
    """What a GPU does, on the CPU."""
    halved = NetworkModel(
        load_for_inference(SHIPPED["default"], device="cpu").network,
        torch.device("cpu"),
        batch_size=2,
        half_precision=True,
    )
    (density,) = halved.predict([bay])
    assert metrics.correlation(density, default.predict([bay])[0], AREAS) > 0.99
    (ours,), (exact,) = (model.predict_with_contents([bay])[1] for model in (halved, default))
    assert ours.subjects[0].box.yaw_deg == pytest.approx(exact.subjects[0].box.yaw_deg, abs=1)
    assert np.abs(ours.features.astype(int) - exact.features).max() <= 2


@pytest.mark.parametrize(("name", "step", "lead"), [("default", 1, 0.13), ("large", 4, 0.13)])
def test_shipped_models_beat_the_latitude_prior(data, name, step, lead):
    examples = read_examples(data / "gaze360", map_width_px=256)[::step]
    ours, prior = (
        score_maps(load_model(choose_model(one)).predict([e.picture for e in examples]), examples)
        for one in (name, "prior")
    )
    assert ours["CC"] > prior["CC"] + lead


def test_a_file_of_format_1_gives_the_map_that_it_always_gave(bay):
    released = Path(__file__).with_name("released") / "format-1"
    recorded = json.loads((released / "default_map.json").read_text())
    assert resize(
        load_model(choose_model(released / "default.safetensors")).predict([bay])[0], width=8
    ).ravel() == pytest.approx(recorded, abs=0.01)


def test_the_released_large_model_still_opens_and_looks_at_things(bay):
    released = load_model(choose_model(Path(__file__).with_name("released") / "format-1/large.safetensors"))
    on, beside = on_and_beside_things(released.predict([bay])[0])
    assert np.all(on > 1.5 * beside)


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.parametrize("predictor", [name for name in METHODS if name != "uniform"])
def test_classical_models_find_a_lone_spot_on_the_seam(predictor, domain):
    if domain not in METHODS[predictor].domains:
        with pytest.raises(UsageError, match=f"can't run on {domain}"):
            choose_model(f"{predictor}+{domain}")
        return
    spotted, blank = load_model(choose_model(f"{predictor}+{domain}+none")).predict([picture := spot(), picture * 0])
    assert spotted[60, 0] > 1.5 * np.median(spotted)
    assert np.isfinite(blank).all()


@pytest.mark.parametrize("name", ["aws", "colour_dictionary", "battisti", "zhu", "startsev", "bms360", "gbvs360"])
@pytest.mark.parametrize("pitch_deg", [0, 65])
def test_the_surveys_models_peak_at_a_lone_spot(name, pitch_deg):
    camera = rotation(yaw_deg=40, pitch_deg=pitch_deg)
    (density,) = load_model(choose_model(f"{name}+none")).predict([rotate(np.roll(spot(), 256, axis=1), camera.T)])
    peak = map_directions(128, 256).reshape(-1, 3)[density.argmax()]
    assert angles_between_deg(peak, camera @ to_directions(0, 5.6)) < 12


@pytest.mark.parametrize("name", ["battisti", "zhu"])
def test_subjects_stand_in_for_detectors(name):
    box = Box(yaw_deg=178, pitch_deg=0, width_deg=16, height_deg=40)
    animal = Subject(kind="animal", score=0.9, box=replace(box, yaw_deg=0))
    found, method = [Subject(kind="person", score=0.9, box=box), animal], METHODS[name]
    model = ComposedModel(lambda picture: method.channels(picture, lambda _: found), method.predictor, method.usual)
    (density,) = model.predict([np.full((256, 512, 3), 100, np.uint8)])
    assert min(density[60, 0], density[60, 252]) > 20 * density[60, 128]


@pytest.mark.parametrize("domain", DOMAINS)
def test_a_network_runs_in_any_domain(bay, domain):
    (density,) = load_model(choose_model(f"default+{domain}+none")).predict([bay])
    on, beside = on_and_beside_things(density)
    assert on.mean() > 1.5 * beside.mean()


def test_a_users_network_keeps_its_domain_in_a_dataset(tmp_path, bay, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(SHIPPED["default"], mine := Path("default+mine.safetensors"))
    assert (choose_model(mine).path, choose_model(mine).setting) == (mine, None)
    dataset, name = tmp_path / "set", f"{mine}+cube"
    job("run", photo(tmp_path / "a.jpg", bay), "--model", name, "-d", dataset)
    mine.unlink()
    job("run", photo(tmp_path / "b.jpg", bay[:, ::-1].copy()), "-d", dataset)
    assert statuses(dataset) == ["summarized"] * 2
    assert renamed(name, "copy.safetensors") == "copy.safetensors+cube"
    assert choose_model("default+cube").fingerprint != choose_model("default").fingerprint


@pytest.mark.parametrize("bias", [name for name in BIASES if name != "none"])
def test_biases_favour_the_equator(bay, bias):
    (density,) = load_model(choose_model(f"uniform+{bias}")).predict([bay])
    assert density[64, 0] > 2 * density[30, 0] > 0


def test_the_unet_is_as_published_and_turns_with_its_input():
    assert sum(one.numel() for one in SphericalUNet().parameters()) == pytest.approx(2.92e6, rel=0.01)
    network, pictures = SphericalUNet(input_width=64, widths=(4, 4, 4, 4)).eval(), torch.rand(1, 3, 32, 64)
    assert torch.allclose(network(pictures.roll(16, 3)), network(pictures).roll(16, 3), atol=1e-5)


@pytest.mark.parametrize("kernel", ["square", "crown"])
def test_a_unets_gradient_is_right(kernel):
    torch.manual_seed(0)
    network = SphericalUNet(input_width=16, widths=(2,), kernel=kernel).double().eval()
    assert torch.autograd.gradcheck(network, torch.rand(1, 3, 8, 16).double().requires_grad_(), fast_mode=True)


def test_a_unet_can_be_trained_after_one_has_predicted(bay):
    network = SphericalUNet(input_width=96, widths=(4, 4, 4, 4))
    NetworkModel(network.eval(), torch.device("cpu")).predict([bay])
    network.train()(torch.rand(2, 3, 48, 96)).square().sum().backward()
    assert next(network.parameters()).grad.any()


def test_only_our_own_model_files_are_taken(tmp_path):
    torch.save({}, tmp_path / "pickle.pt")
    write_tensors(tmp_path / "newer", load_network(SHIPPED["default"]).state_dict(), {"format_version": 2})
    for name, message in {"pickle.pt": "not a safetensors", "newer": "upgrade", "absent": "neither a file"}.items():
        with pytest.raises(UsageError, match=message):
            choose_model(tmp_path / name)


def test_help_loads_no_heavy_library():
    code = "import sys, pano_batch.cli.app; print(*{'numpy', 'torch', 'ray', 'numba', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
