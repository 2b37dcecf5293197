"""Lightning's Trainer."""

import functools
import signal

import pytest
import torch
from common import assert_equal, loss_of, network
from simdop import optim

lightning = pytest.importorskip("lightning")


@pytest.fixture(autouse=True)
def keep_fault_handlers(monkeypatch):
    """After a fit, Lightning resets every signal. Other tests need Go's handler of memory faults."""
    others = signal.valid_signals() - {signal.SIGSEGV, signal.SIGBUS}
    monkeypatch.setattr(signal, "valid_signals", lambda: set(others))


class Module(lightning.LightningModule):
    def __init__(self, make):
        super().__init__()
        self.model, self.make = network(), make

    def training_step(self, batch):
        return loss_of(self.model, int(batch))

    def configure_optimizers(self):
        optimizer = self.make(self.parameters())
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)]


def fit(make, epochs, folder, precision="bf16-mixed", clip=0.1, resume=False):
    quiet = dict(logger=False, enable_checkpointing=False, enable_progress_bar=False, enable_model_summary=False)
    trainer = lightning.Trainer(
        accelerator="cpu", precision=precision, gradient_clip_val=clip, max_epochs=epochs, **quiet
    )
    module = Module(make)
    trainer.fit(module, torch.utils.data.DataLoader(range(3)), ckpt_path=folder / "last" if resume else None)
    trainer.save_checkpoint(folder / "last")
    return list(module.parameters())


@pytest.mark.parametrize("name, options", [("AdamW", dict(lr=0.01)), ("SGD", dict(lr=0.1, momentum=0.9))])
def test_clipping_mixed_precision_and_resuming(name, options, tmp_path):
    ours, theirs = (functools.partial(getattr(m, name), **options) for m in (optim, torch.optim))
    unbroken = fit(ours, 2, tmp_path)
    torch.testing.assert_close(unbroken, fit(theirs, 2, tmp_path), rtol=0, atol=1e-4)
    assert not torch.allclose(unbroken[0], fit(ours, 2, tmp_path, clip=None)[0], rtol=0, atol=1e-4)

    fit(ours, 1, tmp_path)
    assert_equal(fit(ours, 2, tmp_path, resume=True), unbroken)
    fit(theirs, 1, tmp_path)
    torch.testing.assert_close(fit(ours, 2, tmp_path, resume=True), unbroken, rtol=0, atol=1e-4)


def test_masters_outlast_a_resume(tmp_path):
    unbroken = fit(optim.AdamW, 2, tmp_path, "bf16-true")
    fit(optim.AdamW, 1, tmp_path, "bf16-true")
    assert_equal(fit(optim.AdamW, 2, tmp_path, "bf16-true", resume=True), unbroken)
