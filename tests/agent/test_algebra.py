"""Against torch's own, which may not be used in training."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn.utils.parametrizations import spectral_norm
from torch.nn.utils.parametrize import register_parametrization

from harness.agent.algebra import SpectralNorm, cosine, normal_cdf, orthonormalized


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(1, 40), st.integers(1, 40))
def test_gram_schmidt_gives_the_q_of_a_qr(rows, columns):
    matrix = torch.randn(rows, columns, generator=torch.Generator().manual_seed(rows))
    before, is_tall = matrix.clone(), rows >= columns
    q, r = torch.linalg.qr((matrix if is_tall else matrix.T).double())
    wanted = (q * r.diagonal().sign()).float()
    torch.testing.assert_close(orthonormalized(matrix), wanted if is_tall else wanted.T)
    assert torch.equal(matrix, before)


@pytest.mark.parametrize("is_training", [True, False])
def test_spectral_norm_is_torchs_over_two_passes(is_training):
    def results(constrain):
        torch.manual_seed(0)
        layer = nn.Module()
        layer.weight = nn.Parameter(torch.randn(3, 3, 5, 7))
        constrain(layer).train(is_training)
        state = layer.parametrizations.weight
        with torch.no_grad():
            state.original.add_(torch.randn(3, 3, 5, 7))
        product = layer.weight * layer.weight
        return product, *torch.autograd.grad(product.sum(), state.original), state[0]._u, state[0]._v

    ours = results(lambda layer: register_parametrization(layer, "weight", SpectralNorm(layer.weight)))
    torch.testing.assert_close(ours, results(lambda layer: spectral_norm(layer, dim=3)))


@pytest.mark.parametrize(("ours", "exact", "reach"), [(cosine, torch.cos, 7000), (normal_cdf, torch.special.ndtr, 8)])
def test_a_series_is_its_function_to_rounding(ours, exact, reach):
    values = torch.cat([torch.linspace(-reach, reach, 99_999), torch.tensor([torch.nan])]).view(100, -1).T
    torch.testing.assert_close(ours(values).double(), exact(values.double()), rtol=0, atol=4e-8, equal_nan=True)
