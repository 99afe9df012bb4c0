"""`symvqa.torch` against the same sums written in PyTorch."""

import subprocess
import sys

import numpy as np
import pytest
import torch

import symvqa

DOMAIN = symvqa.load_domain({"attributes": {"digit": {"values": [0, 1, 2]}, "price": {"numeric": True}}})
TOTAL = symvqa.pack("sum(scene, digit)", DOMAIN)


def by_hand(logits):
    first, second = logits.double().softmax(-1).unbind(1)
    return sum(torch.nn.functional.pad(first[:, [at]] * second, (at, 2 - at)) for at in range(3))


@pytest.mark.parametrize(
    "dtype, tolerance", [(torch.float32, 1e-5), (torch.float64, 1e-5), (torch.bfloat16, 1e-2)]
)
def test_the_loss_and_the_distribution_have_the_true_gradients(dtype, tolerance):
    stored = torch.randn(3, 2, 4, generator=torch.Generator().manual_seed(0)).to(dtype).requires_grad_()
    logits, totals, costs = stored.permute(2, 1, 0), torch.tensor([0, 1, 4, 2]), torch.arange(5.0) ** 2
    scenes, true = symvqa.torch.from_logits({"digit": logits}, domain=DOMAIN), by_hand(logits)
    pairs = [
        (symvqa.torch.loss(TOTAL, scenes, totals), -true[range(4), totals].log().mean()),
        ((symvqa.torch.distribution(TOTAL, scenes)[:, :5] @ costs).sum(), (true @ costs.double()).sum()),
    ]
    for found, wanted in pairs:
        assert found.item() == pytest.approx(wanted.item(), abs=1e-4)
        ours, theirs = (torch.autograd.grad(value, stored, retain_graph=True)[0] for value in (found, wanted))
        torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=tolerance)


def test_existence_and_weights_get_gradients_and_the_rest_is_certain():
    existence, weights = torch.tensor([0.5, 1.0], requires_grad=True), torch.tensor([0.5], requires_grad=True)
    given = {"digit": torch.eye(3, dtype=torch.bool)[:2], "price": torch.tensor([0.1, 0.2])}
    scenes = symvqa.torch.from_probabilities(given, existence=existence, domain=DOMAIN)
    packed = symvqa.pack("sum(select(1), price)", DOMAIN, weighted=True)
    symvqa.torch.loss(packed, scenes, 0.3, weights=weights).backward()
    assert (existence.grad[0].item(), weights.grad.item()) == pytest.approx((-2, 2))
    with torch.no_grad():
        result = symvqa.torch.execute(packed, scenes)
    assert result.plain.answers() == "0.2" == symvqa.run("max(scene, price)", scenes.detached()).answer


def test_a_tensor_that_needs_a_gradient_points_to_this_module():
    logits = torch.zeros(2, 3, requires_grad=True)
    with pytest.raises(symvqa.InputError, match=r"`digit` is a torch tensor.*\n.*symvqa.torch.from_logits"):
        symvqa.Scenes.from_logits({"digit": logits}, domain=DOMAIN)
    with pytest.raises(symvqa.InputError, match=r"symvqa\.torch\.loss"):
        symvqa.loss(TOTAL, symvqa.torch.from_logits({"digit": logits}, domain=DOMAIN), 1)
    plain = symvqa.Scenes.from_logits({"digit": logits.detach()}, domain=DOMAIN)
    assert np.exp(symvqa.log_likelihood(TOTAL, plain, torch.tensor(2))) == pytest.approx(1 / 3)


def test_without_pytorch_only_this_module_is_missing():
    script = "import sys; sys.modules['torch'] = None; import symvqa; symvqa.parse('scene'); symvqa.torch"
    assert (
        "its `torch` extra"
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )


def test_answers_and_boxes_may_be_bfloat16():
    boxes = torch.tensor([[0, 0, 1, 1]], dtype=torch.bfloat16)
    scenes = symvqa.torch.from_logits({"size": torch.zeros(1, 2)}, boxes=boxes)
    loss = symvqa.torch.loss(symvqa.pack("count(select(large))"), scenes, torch.ones(()).bfloat16())
    assert loss.item() == pytest.approx(0.6931, abs=1e-4)
