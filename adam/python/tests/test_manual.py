"""The manual's examples, and transformers' Trainer."""

import pytest
import torch
from common import assert_equal, loss_of, network


def test_first_example():
    model = network(torch.bfloat16)
    before = loss_of(model, 0)

    from simdop.optim import AdamW  # was: from torch.optim import AdamW

    optimizer = AdamW(model.parameters(), lr=1e-3)

    before.backward()
    optimizer.step()
    assert loss_of(model, 0) < before


@pytest.mark.parametrize("dtype, options", [(torch.float32, {}), (torch.bfloat16, dict(moments="packed"))])
def test_trainer_resumes_to_the_same_bits(dtype, options, tmp_path):
    pytest.importorskip("transformers")
    from simdop.optim import AdamW
    from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

    def run(resume):
        torch.manual_seed(0)
        config = GPT2Config(vocab_size=32, n_positions=8, n_embd=16, n_layer=1, n_head=2)
        model = GPT2LMHeadModel(config).to(dtype)
        data = [{"input_ids": tokens, "labels": tokens} for tokens in torch.randint(32, (64, 8))]
        first = model.lm_head.weight.clone()
        args = TrainingArguments(tmp_path, max_steps=6, save_steps=3, learning_rate=0.01, use_cpu=True, report_to=[])
        optimizer = AdamW(model.parameters(), lr=args.learning_rate, **options)
        trainer = Trainer(model, args, train_dataset=data, optimizers=(optimizer, None))
        trainer.train(resume_from_checkpoint=resume)
        assert not torch.equal(model.lm_head.weight, first)
        return model.state_dict(), optimizer.state_dict()["state"]

    assert_equal(run(None), run(str(tmp_path / "checkpoint-3")))
