"""The CPU kernels against torch's own operations in float64."""

import numba
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from harness.agent import operations
from harness.agent.augmentations import Augmentation, Shift
from harness.agent.blueprint import Blueprint
from harness.agent.capture.captured import Captured
from harness.agent.layers import use_plain_torch
from harness.agent.noise import Noise
from harness.agent.operations import Affine, Convolve, Normalize, SignedRoots, only_weight_gradients
from harness.agent.optimizers import gradient_norm
from harness.envs.atari import atari_spaces
from harness.kernels import cache, descent
from harness.run.build import build_learner
from harness.run.rehearsal import made_up_batch


def sparse(*shape, density=0.5):
    return torch.rand(shape) * (torch.rand(shape) < density)


def outputs_and_gradients(function, tensors):
    leaves = [tensor.clone().requires_grad_(tensor.is_floating_point()) for tensor in tensors]
    out = function(*leaves)
    incoming = torch.randn(out.shape, generator=torch.Generator().manual_seed(0)).to(out.dtype)
    return [out.detach(), *torch.autograd.grad(out, [leaf for leaf in leaves if leaf.requires_grad], incoming)]


def widened(tensors):
    return [tensor.double() if tensor.is_floating_point() else tensor for tensor in tensors]


def assert_all_close(got, wanted):
    for fast, exact in zip(got, wanted, strict=True):
        torch.testing.assert_close(fast.double(), exact, rtol=0, atol=2e-5 * (1 + exact.abs().max().item()))


def assert_matches(operation, before_relu, tensors):
    """The same units count as active on both sides, even those within rounding of zero."""
    assert operation.fits_kernels(*tensors)
    got = outputs_and_gradients(operation, tensors)

    def exact(*operands):
        values = before_relu(*operands)
        if not operation.rectified:
            return values
        assert_all_close([got[0]], [values.detach().relu()])
        return values * (got[0] > 0)

    assert_all_close(got, outputs_and_gradients(exact, widened(tensors)))


def assert_convolves(images, outputs, kernel, stride, rows=(0, 0), columns=(0, 0), rectified=True):
    def dense(images, weight, bias):
        padded = functional.pad(images.double() / (1 if images.is_floating_point() else 255), (0, 0, *columns, *rows))
        return functional.conv2d(padded.movedim(3, 1), weight.permute(3, 2, 0, 1), bias, stride).movedim(1, 3)

    tensors = [images, torch.randn(kernel, kernel, images.shape[3], outputs) / 10, torch.randn(outputs)]
    assert_matches(Convolve(stride, rows, columns, rectified), dense, tensors)


@pytest.mark.parametrize(
    ("shape", "kernel", "stride"), [((5, 84, 84, 4), 8, 4), ((7, 20, 20, 32), 4, 2), ((13, 9, 9, 64), 3, 1)]
)
def test_the_nature_convolutions_and_their_gradients(shape, kernel, stride):
    torch.manual_seed(0)
    is_first = shape[3] == 4
    assert_convolves(
        (sparse(*shape) * 255).byte() if is_first else sparse(*shape), 32 if is_first else 64, kernel, stride
    )


@pytest.mark.slow
@settings(max_examples=25, deadline=None, derandomize=True)  # each shape is compiled
@given(
    batch=st.sampled_from([1, 3, 9]),
    inputs=st.sampled_from([1, 3, 4, 16, 21, 48]),
    outputs=st.sampled_from([5, 16, 48, 128]),
    window=st.sampled_from([(8, 4), (5, 5), (4, 2), (3, 1), (3, 2), (1, 1), (2, 3), (5, 1), (7, 3)]),
    extra=st.tuples(st.integers(0, 9), st.integers(0, 9)),
    padding=st.tuples(*[st.integers(0, 3)] * 4),
    flags=st.tuples(st.booleans(), st.booleans()),
)
def test_any_convolution_and_its_gradients(batch, inputs, outputs, window, extra, padding, flags):
    torch.manual_seed(batch)
    images, (is_bytes, rectified) = sparse(batch, window[0] + extra[0], window[0] + extra[1], inputs), flags
    assert_convolves(
        (images * 255).byte() if is_bytes else images, outputs, *window, padding[:2], padding[2:], rectified
    )


@pytest.mark.slow
@pytest.mark.parametrize(("shape", "kernel", "stride"), [((11, 20, 20, 32), 4, 2), ((19, 9, 10, 80), 3, 1)])
def test_channels_that_are_off_are_skipped_without_changing_a_bit(shape, kernel, stride):
    torch.manual_seed(0)
    quiet, busy = sparse(*shape) * (torch.rand(shape[0], 1, 1, shape[3]) < 0.3), torch.rand(shape)
    assert_convolves(quiet, 128, kernel, stride)
    busy[0], weights = quiet[0], (torch.randn(kernel, kernel, shape[3], 128) / 10, torch.randn(128))
    convolve = Convolve(stride, (0, 0), (0, 0), True)
    assert torch.equal(convolve(quiet, *weights)[0], convolve(busy, *weights)[0])


@pytest.mark.slow
@pytest.mark.parametrize("game", ["enduro", "up_n_down", "robotank"])
def test_the_first_layer_on_games_that_scroll(game):
    from ale_py import ALEInterface, LoggerMode, roms

    ALEInterface.setLoggerMode(LoggerMode.Error)
    emulator, rng, frames = ALEInterface(), np.random.default_rng(0), []
    emulator.loadROM(roms.get_rom_path(game))
    for action in rng.choice(emulator.getMinimalActionSet(), 128):
        for _ in range(4):
            emulator.act(action)
        frames.append(emulator.getScreenGrayscale())
    small = functional.interpolate(torch.from_numpy(np.stack(frames)).float()[None], (84, 84), mode="area")
    screens = small.view(32, 4, 84, 84).movedim(1, 3).byte().contiguous()
    torch.manual_seed(0)
    assert_convolves(screens, 32, 8, 4)
    assert_convolves(screens / 255 * (1 + 0.05 * torch.randn(32, 1, 1, 1)), 32, 8, 4, (2, 2), (2, 2))


@pytest.mark.slow
@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    batch=st.sampled_from([1, 7, 64, 131]),
    inputs=st.sampled_from([1, 64, 211]),
    outputs=st.sampled_from([1, 51, 256, 306]),
    density=st.sampled_from([0.0, 0.2, 1.0]),
    shared_bias=st.booleans(),
    noisy=st.booleans(),
)
def test_product_and_its_gradients(batch, inputs, outputs, density, shared_bias, noisy):
    torch.manual_seed(batch)
    x, bias = sparse(batch, inputs, density=density), torch.randn(1 if shared_bias else outputs)
    tensors, a, b = [x, bias, *torch.randn(1 + noisy, inputs, outputs)], torch.randn(inputs), torch.randn(outputs)

    def fast(*operands):
        return Affine(after_relu=True)(*operands, *([a, b] if noisy else []))

    def dense(x, bias, mean, sigma=0):
        return x @ (mean + sigma * torch.outer(a.double(), b.double())) + bias

    wanted = outputs_and_gradients(dense, widened(tensors))
    assert_all_close(outputs_and_gradients(fast, tensors), wanted)
    wanted[1] *= x != 0
    with only_weight_gradients():
        assert_all_close(outputs_and_gradients(fast, tensors), wanted)


@pytest.mark.parametrize("noisy", [False, True])
def test_bf16_weights_give_the_same_product_and_its_gradients_as_torch_rounds_them(noisy):
    torch.manual_seed(0)
    x, weights = sparse(70, 90), torch.randn(1 + noisy, 90, 150).bfloat16()
    x[0, 0], noise = torch.nan, [torch.randn(90), torch.randn(150)] if noisy else []

    def product(x, *weights):
        return Affine(after_relu=True)(x, torch.zeros(150), *weights, *noise)

    got, wanted = (outputs_and_gradients(product, [x, *each]) for each in (weights, weights.float()))
    for halved, whole in zip(got, wanted, strict=True):
        torch.testing.assert_close(halved, whole.to(halved.dtype), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    ("shape", "axes", "rectified"), [((3, 9, 9, 32), 1, True), ((5, 3, 7, 20), 3, True), ((2, 84), 1, False)]
)
def test_layer_norm_and_its_gradients(shape, axes, rectified):
    torch.manual_seed(0)
    tensors = [torch.randn(shape) * 3 + 10, *torch.randn(2, *shape[-axes:])]

    def dense(inputs, gain, bias):
        return functional.layer_norm(inputs, gain.shape, gain, bias, 1e-2)

    assert_matches(Normalize(1e-2, rectified), dense, tensors)


def small_network(screens, *weights):
    maps = Convolve(4, (0, 0), (0, 0), rectified=True)(screens, *weights[:2])
    maps = Convolve(2, (0, 0), (0, 0), rectified=False)(maps, *weights[2:4])
    return Affine(after_relu=True)(Normalize(1e-5, rectified=True)(maps, *weights[4:6]).flatten(1), *weights[6:])


def small_tensors(batch=5):
    torch.manual_seed(0)
    shapes = (8, 8, 4, 32), (32,), (4, 4, 32, 64), (64,), (64,), (64,), (512,), (9 * 9 * 64, 512)
    return [sparse(batch, 84, 84, 4, density=0.1), *(torch.randn(shape) / 10 for shape in shapes)]


@pytest.mark.slow
def test_a_penalty_on_a_gradient_has_the_right_gradient():
    def slope(*tensors):
        return torch.autograd.grad(small_network(*tensors).square().mean(), tensors[:2], create_graph=True)

    def penalty(*tensors):
        return sum(gradient.norm() for gradient in slope(*tensors))

    tensors = small_tensors(2)
    with only_weight_gradients():
        got = outputs_and_gradients(penalty, tensors)
    for fast, exact in zip(got, outputs_and_gradients(penalty, widened(tensors)), strict=True):
        assert (fast - exact).norm() < 1e-4 * exact.norm()


@pytest.mark.slow
def test_a_samples_result_does_not_depend_on_its_batch():
    screens, *weights = small_tensors(9)
    assert torch.equal(small_network(screens, *weights)[7:8], small_network(screens[7:8], *weights))


@pytest.mark.slow
def test_nan_is_not_mistaken_for_zero():
    screens, *weights = small_tensors()
    screens[2, 40, 40, 1] = torch.nan
    assert small_network(screens, *weights).isnan().all(dim=1).tolist() == [False, False, True, False, False]


@pytest.mark.slow
@pytest.mark.skipif(numba.config.NUMBA_NUM_THREADS < 2, reason="needs two cores")
def test_threads_do_not_change_a_single_bit():
    results = []
    for threads in (2, 1):
        numba.set_num_threads(threads)
        torch.set_num_threads(1)
        results.append(outputs_and_gradients(small_network, small_tensors(77)))
    assert all(map(torch.equal, *results))


def test_damaged_code_in_the_cache_is_compiled_again(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert cache.remembered("key", lambda: b"first") == cache.remembered("key", lambda: b"second") == b"first"
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    assert cache.remembered("key", lambda: b"third") == b"third"


@pytest.mark.parametrize("shape", [(84, 84, 4), (11, 13, 3)])
def test_the_shift_kernel_gives_the_bytes_of_torchs(shape):
    images = torch.randint(256, (40, *shape), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))

    def shift():
        noise = Noise(np.random.default_rng(0), torch.device("cpu"))
        return Shift(Blueprint(atari_spaces(6), 1, noise, [], None, None), pixels=4, intensity=0.05)

    assert torch.equal(shift().augmented(images), Augmentation.augmented(shift(), images))


def test_signed_roots_and_the_norm_of_gradients():
    assert SignedRoots()(torch.tensor([-9.0, 0.0, 0.25] * 7)).tolist() == [-3, 0, 0.5] * 7
    gradients = [torch.full((100, 400), 2.0), torch.full((9, 10), 10.0).bfloat16().T, torch.full((1,), 1000**0.5 * 9)]
    assert gradient_norm(gradients).item() == pytest.approx(500)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("overrides", "fused"),
    [
        ("agent=dqn", 1),
        ("agent=rainbow", 3),
        ("agent=rainbow precision=bf16", 3),
        ("agent=dqn recipe.max_gradient_norm=1", 0),
        ("agent=spr recipe.max_gradient_norm=null", 1),  # its hidden layers run twice; its predictor once
    ],
)
def test_stepping_in_the_backward_pass_changes_no_bit(settings_for, overrides, fused):
    spaces, results = atari_spaces(6), []
    for is_taped in (False, True):
        noise = Noise(np.random.default_rng(0), torch.device("cpu"))
        learner = build_learner(settings_for(overrides), spaces, noise)
        batch = made_up_batch(spaces, 70 if "dqn" in overrides else 4, 5 * ("spr" in overrides))
        update = Captured(learner.update, noise, learner.tensors().values) if is_taped else learner.update
        for number in (1, 2):
            update(learner.optimizer.schedule(number), *batch.columns())
        results.append(list(learner.tensors().values()))
    assert all(map(torch.equal, *results))
    assert sum(getattr(call, "kernel", None) is descent.descend_in_backward for call in update._graph.calls) == fused


@pytest.fixture
def stock_network(settings_for):
    noise = Noise(np.random.default_rng(0), torch.device("cpu"))
    return build_learner(settings_for("agent=pqn"), atari_spaces(6), noise).online.network


@pytest.mark.slow
def test_torch_can_export_and_transform_a_stock_network(stock_network):
    screens, others = sparse(2, 2, 84, 84, 4, density=0.1)
    values, slope = outputs_and_gradients(lambda each: stock_network(each).sum(), [others])
    slope /= torch.randn((), generator=torch.Generator().manual_seed(0))
    exported = torch.export.export(stock_network, (screens,)).module()
    each_slope = torch.func.vmap(torch.func.grad(lambda screen: stock_network(screen[None]).sum()))(others)
    with torch.no_grad(), torch.autograd.forward_ad.dual_level():
        dual = stock_network(torch.autograd.forward_ad.make_dual(others, screens))
        along = torch.autograd.forward_ad.unpack_dual(dual).tangent.sum()
    assert_all_close([exported(others).sum(), each_slope, along], widened([values, slope, (slope * screens).sum()]))


def test_plain_torch_on_request(stock_network, monkeypatch):
    monkeypatch.setattr(operations, "run_kernel", None)
    assert use_plain_torch(stock_network)(torch.zeros(1, 84, 84, 4, dtype=torch.uint8)).shape == (1, 6, 1)
