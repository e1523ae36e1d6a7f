import pytest
import torch

from denoiser_cli.training.muon import Muon
from denoiser_cli.training.soap import Soap


def error_after_fitting(make_optimiser, dtype, steps=200):
    """Learn a random convolution from inputs whose channels are nearly the same, as a picture's are."""
    torch.manual_seed(0)
    teacher, student = (torch.nn.Conv2d(6, 4, 3).to(memory_format=torch.channels_last) for _ in range(2))
    optimiser = make_optimiser(list(student.parameters()), dtype)
    for step in range(steps):
        inputs = torch.randn(4, 1, 8, 8) + 0.05 * torch.randn(4, 6, 8, 8)
        student.zero_grad()
        (student(inputs) - teacher(inputs).detach()).square().mean().backward()
        optimiser.rate.fill_(0.02 * (1 - step / steps))
        optimiser.step()
        optimiser.adapt(step)
    return float((student.weight - teacher.weight).detach().norm() / teacher.weight.detach().norm())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_soap_finds_the_faint_directions_that_adam_misses(dtype):
    assert error_after_fitting(lambda weights, dtype: Soap(weights, 0, dtype), dtype) < 0.05
    assert error_after_fitting(lambda weights, dtype: Muon(weights, [], 0, dtype), dtype) > 0.5


def test_soap_decays_matrices_alone_and_survives_a_missing_gradient():
    matrix, bias = torch.ones(3, 4), torch.ones(3)
    optimiser = Soap([matrix, bias], 0.5, torch.float32)
    optimiser.rate.fill_(0.1)
    for step in range(2):
        optimiser.step()
        optimiser.adapt(step)
    assert torch.allclose(matrix, torch.tensor(0.95**2))
    assert torch.equal(bias, torch.ones(3))


def test_soap_takes_no_leap_when_momentum_turns_into_an_unused_direction():
    matrix = torch.zeros(4, 4)
    optimiser = Soap([matrix], 0, torch.float32)
    optimiser.rate.fill_(0.01)
    matrix.grad = torch.diag(torch.tensor([1.0, 0, 0, 0]))
    for _ in range(30):
        optimiser.step()
    matrix.grad = torch.ones(4, 4)
    optimiser.adapt(40)  # turns both bases
    matrix.grad, before = None, matrix.clone()
    optimiser.step()
    assert (matrix - before).abs().max() < 0.04
