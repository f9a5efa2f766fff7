"""With stand-ins for a graphics card: PyTorch's own errors, raised where a card would raise them."""

import pytest
import torch

from octvessel_cli.errors import UsageError
from octvessel_cli.jobs.failure import Cause, Failure
from octvessel_cli.networks import devices
from octvessel_cli.networks.gpu import WORKER_NUMBER

FAULTS = [
    (
        RuntimeError("CUDA error: no kernel image is available for execution on the device"),
        "does not support",
    ),
    (torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB."), "memory is full"),
    (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate`"), "memory is full"),
    (RuntimeError("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED"), "reported a CUDA error"),
    (RuntimeError("GET was unable to find an engine to execute this computation"), "reported a CUDA error"),
]


@pytest.fixture
def cards(monkeypatch):
    """Three that work. It lists those that were made current."""
    current, ones = [], torch.ones
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "set_device", current.append)
    monkeypatch.setattr(torch, "ones", lambda *shape, device: ones(*shape))
    return current


@pytest.mark.parametrize(("error", "words"), [*FAULTS, (AssertionError("no driver"), "does not work")])
def test_the_cpu_takes_over_from_a_card_that_fails_its_trial(cards, monkeypatch, caplog, error, words):
    def fail(*_):
        raise error

    assert devices.choose_device("auto").type == "cuda"
    monkeypatch.setattr(torch.nn.functional, "conv2d", fail)
    assert devices.choose_device("auto").type == "cpu"
    assert words in caplog.text
    with pytest.raises(UsageError, match=f"{words}.*Use --device cpu"):
        devices.choose_device("cuda")


@pytest.mark.parametrize(("error", "words"), FAULTS)
def test_a_cards_fault_is_told_plainly_and_not_as_our_bug(error, words):
    failure = Failure.of(error)
    assert (failure.cause, words in failure.reason, "bug" in failure.reason) == (Cause.CRASH, True, False)


def test_pytorchs_lack_of_main_memory_is_told_plainly_too():
    with pytest.raises(RuntimeError) as raised:
        torch.empty(2**60, dtype=torch.uint8)
    assert Failure.of(raised.value) == Failure.of(MemoryError())


def test_workers_take_the_cards_in_turn(cards, monkeypatch):
    chosen = []
    for number in range(4):
        monkeypatch.setenv(WORKER_NUMBER, str(number))
        chosen.append(devices.choose_device("auto"))
    assert [card.index for card in chosen] == [0, 1, 2, 0]
    assert cards == chosen
