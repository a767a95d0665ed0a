import copy

import pytest
import torch
from torch import nn
from torch.optim import AdamW

from train.engine.muon import Muon


def create_network():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(24, 32, 3), nn.Conv2d(32, 1, 1))
    return network.to(memory_format=torch.channels_last)


def run_step(network, optimizer, seed=0):
    inputs = torch.randn(8, 24, 8, 8, generator=torch.Generator().manual_seed(seed))
    optimizer.zero_grad()
    network(inputs).sin().mean().backward()
    optimizer.step()


def test_matrix_update_has_the_gradients_singular_vectors_and_uniform_singular_values():
    weight = nn.Parameter(torch.zeros(32, 25, 2, 2))
    left, _, right = torch.linalg.svd(torch.randn(32, 100), full_matrices=False)
    gradient = left * torch.logspace(0, -1.5, 32) @ right
    weight.grad = gradient.reshape(weight.shape).contiguous(memory_format=torch.channels_last)
    Muon([weight], lr=0.01).step()
    expected_singular_value = 0.01 * 0.2 * 100**0.5
    update = -left.T @ weight.detach().flatten(1) @ right.T / expected_singular_value
    assert update.diagonal().tolist() == pytest.approx([1] * 32, abs=0.35)
    assert (update - update.diagonal().diag()).abs().max() < 1e-3


def test_biases_and_output_layers_follow_adamw():
    network, reference = create_network(), create_network()
    run_step(network, Muon(network.parameters()))
    run_step(reference, AdamW(reference.parameters()))
    is_equal = list(map(torch.equal, network.parameters(), reference.parameters()))
    assert is_equal == [False, True, True, True]


def test_state_dict_resumes_exactly():
    network = create_network()
    run_step(network, optimizer := Muon(network.parameters()))
    resumed_network = copy.deepcopy(network)
    resumed_optimizer = Muon(resumed_network.parameters())
    resumed_optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    run_step(network, optimizer, seed=1)
    run_step(resumed_network, resumed_optimizer, seed=1)
    assert all(map(torch.equal, network.parameters(), resumed_network.parameters()))
