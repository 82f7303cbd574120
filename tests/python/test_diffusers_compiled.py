import copy

import pytest
import torch
import torch._inductor.config
from reference import assert_near
from tiny_diffusers import MODELS, TILE, VARIANTS
from torch._dynamo.testing import CompileCounterWithBackend

from foothill.diffusers import enable

slow = pytest.mark.slow
# A dense step, two calls a step, masks reused and renewed, and a new video.
TIMESTEPS = [900, 900, 800, 800, 700, 700, 600, 900]
FOLLOWING = {"density": 0.2, "dense_steps": 1, "reuse_steps": 2, "tile": TILE}
STATELESS = FOLLOWING | {"dense_steps": 0, "reuse_steps": 1}
# Batch, text and grid. The second fills its blocks exactly, with text or without.
SIZES = [(2, 21, (5, 6, 9)), (3, 32, (7, 4, 12)), (2, 19, (3, 10, 7))]


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch._dynamo.reset()


def twins(tiny, settings, **changes):
    model = tiny.build(**changes)
    enable(model, **settings)
    return model, copy.deepcopy(model)


@torch.no_grad()
def assert_same_steps(tiny, eager, compiled, sizes):
    for batch, text, grid in sizes:
        for seed, timestep in enumerate(TIMESTEPS):
            given = tiny.inputs(eager, timestep, grid, batch, text, seed)
            assert_near(compiled(**given).sample, eager(**given).sample, 1e-5)


@pytest.mark.parametrize(
    ("name", "settings", "backend"),
    [
        ("wan", FOLLOWING, "eager"),
        *(pytest.param(name, FOLLOWING, "aot_eager", marks=slow) for name in MODELS if name != "wan"),
        pytest.param("hunyuan", STATELESS, "eager", marks=slow),
        pytest.param("wan", FOLLOWING, "inductor", marks=slow),
        pytest.param("flux", STATELESS, "inductor", marks=slow),
    ],
)
def test_one_compilation_serves_every_step_and_size(name, settings, backend):
    eager, model = twins(MODELS[name], settings)
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend=backend)
    # With conda-forge's PyTorch, Inductor's vectorised exp does not link.
    with torch._dynamo.config.patch(error_on_recompile=True), torch._inductor.config.patch({"cpp.simdlen": 1}):
        assert_same_steps(MODELS[name], eager, compiled, SIZES)


@slow
@pytest.mark.parametrize("name", [name for name in VARIANTS if name not in MODELS])
def test_variants_compile_whole(name):
    eager, model = twins(VARIANTS[name], FOLLOWING)
    model.compile(fullgraph=True, backend="eager")
    with torch._dynamo.config.patch(error_on_recompile=True):
        assert_same_steps(VARIANTS[name], eager, model, SIZES[:1])


@pytest.mark.parametrize(
    ("name", "settings", "dynamic"),
    [
        ("cogvideox", FOLLOWING, False),
        *(pytest.param(name, FOLLOWING, True, marks=slow) for name in MODELS),
        pytest.param("flux", STATELESS, True, marks=slow),
    ],
)
def test_repeated_blocks_share_their_graphs(name, settings, dynamic):
    tiny, graphs = MODELS[name], []
    eager, model = twins(tiny, settings, num_layers=3)
    stock = tiny.build(num_layers=3)
    stock._repeated_blocks = model._repeated_blocks
    sizes = SIZES if dynamic else SIZES[:1]
    for each in stock, model:
        torch._dynamo.reset()
        graphs.append(CompileCounterWithBackend("eager"))
        each.compile_repeated_blocks(fullgraph=True, dynamic=dynamic, backend=graphs[-1])
        with torch.no_grad():
            for batch, text, grid in sizes:
                each(**tiny.inputs(stock, 1, grid, batch, text))
    assert_same_steps(tiny, eager, model, sizes)
    assert graphs[1].frame_count == graphs[0].frame_count


@slow
@pytest.mark.parametrize("whole", [True, False])
def test_compiled_checkpoints_recompute_each_call_as_it_first_ran(whole):
    tiny = MODELS["wan"]
    eager, model = twins(tiny, FOLLOWING)
    model.enable_gradient_checkpointing()
    (model.compile if whole else model.compile_repeated_blocks)(fullgraph=True, backend="aot_eager")
    inputs = [tiny.inputs(eager, timestep, seed=seed) for seed, timestep in enumerate(TIMESTEPS)]
    grads = [
        torch.autograd.grad(sum(each(**x).sample.square().sum() for x in inputs), each.blocks[0].attn1.to_q.weight)[0]
        for each in (model, eager)
    ]
    assert_near(*grads, 1e-5)


@slow
def test_only_a_model_that_follows_no_steps_is_exported():
    tiny = MODELS["wan"]
    model = tiny.build()
    given, other = (tiny.inputs(model, seed=seed) | {"return_dict": False} for seed in (0, 1))
    enable(model, **FOLLOWING)
    with pytest.raises(NotImplementedError, match="a trace cannot follow the steps"):
        torch.export.export(model, (), given)
    enable(model, **STATELESS)
    assert_near(torch.export.export(model, (), given).module()(**other)[0], model(**other)[0], 1e-5)
