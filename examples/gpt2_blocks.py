"""What dropping blocks costs and saves, on the Q, K and V that a pretrained GPT-2 makes from real text.

Each block of queries keeps the key blocks that truly hold most of its attention, so this is the best that a mask of
that density can do. The attention here is not causal. The model is downloaded on the first run.
"""

import argparse
from functools import partial

import torch
from example_support import default_text, median_seconds, text_file
from torch.nn.functional import scaled_dot_product_attention as sdpa
from transformers import AutoTokenizer, GPT2Model

import foothill

BLOCK_SHAPE = (64, 128)


def projections(model: GPT2Model, tokens: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """Q, K and V as [layer, token, head, feature]: strided views of what each layer computed."""
    outputs: list[torch.Tensor] = []
    for block in model.h:
        block.attn.c_attn.register_forward_hook(lambda _module, _inputs, output: outputs.append(output))
    model(tokens)
    return torch.unflatten(torch.cat(outputs).bfloat16(), -1, (3, model.config.n_head, -1)).unbind(2)


def exact_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """One layer's output in float32, and the attention that falls in each of its blocks."""
    weights = (q.float() @ k.float().mT * q.shape[-1] ** -0.5).softmax(-1)
    return weights @ v.float(), torch.nn.functional.avg_pool2d(weights, BLOCK_SHAPE, ceil_mode=True, divisor_override=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="openai-community/gpt2", help="a GPT-2 on the Hub, or a folder")
    parser.add_argument("--text", type=text_file, metavar="FILE", help="default: Python's language reference")
    arguments = parser.parse_args()

    torch.set_grad_enabled(False)
    model = GPT2Model.from_pretrained(arguments.model)
    text = default_text() if arguments.text is None else arguments.text
    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    tokens = tokenizer(text, truncation=True, max_length=model.config.n_positions, return_tensors="pt").input_ids
    if tokens.shape[1] <= BLOCK_SHAPE[1]:
        parser.error(f"the text has {tokens.shape[1]} tokens, expected more than one block of {BLOCK_SHAPE[1]}")
    q, k, v = (x.transpose(1, 2) for x in projections(model, tokens))
    exact, strength = map(torch.stack, zip(*map(exact_attention, q, k, v), strict=True))

    def report(name: str, kept: float, call: partial[torch.Tensor]) -> None:
        error = (call() - exact).norm() / exact.norm()
        print(f"{name:<22}{kept:>15.1%}{error:>16.2e}{median_seconds(call, 5) * 1e3:>9.1f}")

    print("{} layers of {} heads, {} tokens, {} features, bf16\n".format(*q.shape))
    print(f"{'':<22}{'attention kept':>15}{'relative error':>16}{'ms':>9}")
    report("PyTorch SDPA, dense", 1, partial(sdpa, q, k, v))
    blocks = strength.shape[-1]
    for count in sorted({max(1, round(blocks * density)) for density in (1, 0.75, 0.5, 0.25, 0.125)}, reverse=True):
        mask = torch.zeros_like(strength, dtype=torch.bool).scatter_(-1, strength.topk(count).indices, True)
        call = partial(foothill.block_sparse_attention, q, k, v, mask, block_shape=BLOCK_SHAPE)
        report(f"Foothill, {count / blocks:.0%} kept", float(strength[mask].sum() / strength.sum()), call)


if __name__ == "__main__":
    main()
