"""The sparse kernels against torch's dense operations in float64."""

import numba
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from harness.agent import sparse_ops


def batch_like(shape, density, shares_a_background):
    values = torch.rand(shape) * (torch.rand(shape) < density)
    return torch.where(torch.rand(shape) < 0.8, values[:1], values) if shares_a_background else values


def outputs_and_gradients(function, tensors, incoming_seed=0):
    leaves = [tensor.clone().requires_grad_(tensor.is_floating_point()) for tensor in tensors]
    out = function(*leaves)
    incoming = torch.randn(out.shape, generator=torch.Generator().manual_seed(incoming_seed)).to(out.dtype)
    return [out.detach(), *torch.autograd.grad(out, [leaf for leaf in leaves if leaf.requires_grad], incoming)]


def widened(tensors):
    return [tensor.double() if tensor.is_floating_point() else tensor for tensor in tensors]


def assert_all_close(got, wanted):
    for fast, exact in zip(got, wanted, strict=True):
        torch.testing.assert_close(fast.double(), exact, rtol=0, atol=2e-5 * (1 + exact.abs().max().item()))


@given(
    seed=st.integers(0, 999),
    batch=st.sampled_from([1, 3, 4, 9]),
    layer=st.sampled_from([(4, 8, 4), (4, 5, 5), (3, 8, 4), (1, 2, 3), (32, 4, 2), (32, 5, 5), (64, 3, 1), (16, 2, 1)]),
    outputs=st.sampled_from([32, 64, 96, 128]),
    extra=st.tuples(st.integers(0, 13), st.integers(0, 13)),
    density=st.sampled_from([0.0, 0.1, 1.0]),
    shared=st.booleans(),
)
def test_convolution_and_its_gradients(seed, batch, layer, outputs, extra, density, shared):
    torch.manual_seed(seed)
    inputs, kernel, stride = layer
    images, scale = batch_like((batch, kernel + extra[0], kernel + extra[1], inputs), density, shared), 1.0
    if inputs < 16:
        images, scale = (images * 255).to(torch.uint8), 1 / 255
    tensors = [images, torch.randn(kernel, kernel, inputs, outputs) / 10, torch.randn(outputs)]
    got = outputs_and_gradients(lambda *each: sparse_ops.rectified_convolution(*each, stride, scale), tensors)

    def dense(images, weight, bias):
        maps = functional.conv2d(
            (images.double() * scale).permute(0, 3, 1, 2), weight.permute(3, 2, 0, 1), bias, stride
        )
        maps = maps.permute(0, 2, 3, 1)
        assert_all_close([got[0]], [maps.detach().relu()])
        return maps * (got[0] > 0)  # the same units count as active, even those within rounding of zero

    assert_all_close(got, outputs_and_gradients(dense, widened(tensors)))


@given(
    seed=st.integers(0, 999),
    batch=st.sampled_from([1, 3, 4, 33, 193]),
    inputs=st.integers(1, 700),
    outputs=st.sampled_from([64, 192]),
    density=st.sampled_from([0.0, 0.2, 1.0]),
    shared=st.booleans(),
    noisy=st.booleans(),
)
def test_product_and_its_gradients(seed, batch, inputs, outputs, density, shared, noisy):
    torch.manual_seed(seed)
    tensors = [batch_like((batch, inputs), density, shared), *torch.randn(1 + noisy, inputs, outputs)]
    a, b, bias = torch.randn(inputs), torch.randn(outputs), torch.randn(1 if shared else outputs)

    def sparse(x, *weights):
        return sparse_ops.affine(x.relu(), bias, *weights, *([a, b] if noisy else []))

    def dense(x, mean, sigma=0):
        return x.relu() @ (mean + sigma * torch.outer(a.double(), b.double())) + bias

    wanted = outputs_and_gradients(dense, widened(tensors))
    assert_all_close(outputs_and_gradients(sparse, tensors), wanted)
    with torch.no_grad():
        assert_all_close([sparse(*tensors)], wanted[:1])


@given(seed=st.integers(0, 999), batch=st.sampled_from([1, 9]), inputs=st.integers(1, 300), noisy=st.booleans())
def test_bf16_weights_give_the_same_product_and_its_gradients_as_torch_rounds_them(seed, batch, inputs, noisy):
    torch.manual_seed(seed)
    x, weights = batch_like((batch, inputs), 0.5, True), torch.randn(1 + noisy, inputs, 128).bfloat16()
    x[0, 0], noise = torch.nan if seed % 4 == 0 else 1, [torch.randn(inputs), torch.randn(128)] if noisy else []

    def product(x, *weights):
        return sparse_ops.affine(x, torch.zeros(128), *weights, *noise)

    got, wanted = (outputs_and_gradients(product, [x, *each]) for each in (weights, weights.float()))
    with torch.no_grad():
        got, wanted = [*got, product(x, *weights)], [*wanted, product(x, *weights.float())]
    for halved, whole in zip(got, wanted, strict=True):
        torch.testing.assert_close(halved, whole.to(halved.dtype), rtol=0, atol=0, equal_nan=True)


def test_nan_is_not_mistaken_for_zero():
    images = torch.zeros(5, 4, 4, 32)
    images[2, 1, 1, 7] = torch.nan
    maps = sparse_ops.rectified_convolution(images, torch.ones(4, 4, 32, 32), torch.zeros(32), 1, 1.0)
    assert maps[2].isnan().all()
    assert sparse_ops.affine(images.flatten(1), torch.zeros(64), torch.ones(512, 64))[2].isnan().all()


@pytest.mark.skipif(numba.config.NUMBA_NUM_THREADS < 2, reason="needs two cores")
def test_threads_do_not_change_a_single_bit(learner_for, atari_batch):
    weights = []
    for threads in (2, 1):
        numba.set_num_threads(threads)
        torch.set_num_threads(1)
        learner = learner_for("agent=rainbow")
        for update in (1, 2):
            learner.update(learner.optimizer.schedule(update), *atari_batch(update))
        weights.append(learner.optimizer.weights)
    assert torch.equal(*weights)
