"""Every operator under each of PyTorch's tracers, modes and transforms: it is right, or it raises."""

import pytest
import torch
from reference import assert_near, attention, normal
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.overrides import TorchFunctionMode
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils._python_dispatch import TorchDispatchMode

import foothill
import foothill.torch as torch_npu
from foothill import block_sparse_attention, masks, self_attention, strided_slice

pytestmark = pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:.*torch.jit:DeprecationWarning")


def alone():
    return {name: foothill.Group(foothill.Group.invite(), 0, 1) for name in ("ep", "tp")}


def ascend_attention(x):
    q, blocks = x[None], x.new_ones(1, 2, 1, 1, dtype=torch.bool)
    options = {"q_input_layout": "BNSD", "kv_input_layout": "BNSD", "num_key_value_heads": 2, "scale_value": 0.1}
    return torch_npu.npu_block_sparse_attention(q, q, q, blocks, [128, 128], **options)[0]


def ascend_self_attention(x):
    q = x.transpose(0, 1).contiguous()
    out = torch.empty_like(q)
    torch_npu._npu_flash_attention_unpad(q, q, q, torch.tensor([16], dtype=torch.int32), 0.1, 2, 2, out)
    return out


GROUPS = alone()
# Each takes [2, 16, 128].
OPERATORS = {
    "attention": lambda x: block_sparse_attention(*[x[None]] * 3, causal=True),
    "packed": lambda x: self_attention(*[x.transpose(0, 1)] * 3, [5, 11]),
    "two_head_sizes": lambda x: self_attention(*[x.transpose(0, 1)] * 2, x.transpose(0, 1)[..., :64]),
    "slice": lambda x: strided_slice(x, [1, -1], [2, 0], [1, -3]),
    "gather": lambda x: foothill.all_to_all_all_gather_bmm(x, x.mT, **GROUPS),
    "scatter": lambda x: foothill.bmm_reduce_scatter_all_to_all(x, x.mT, **GROUPS),
    "ascend_attention": ascend_attention,
    "ascend_self_attention": ascend_self_attention,
    "ascend_slice": lambda x: torch_npu.npu_indexing(x, [1, -1], [2, 0], [1, -3]),
}
WRITING = ("ascend_self_attention",)
DIFFERENTIABLE = ("attention", "packed", "two_head_sizes", "slice", "ascend_attention", "ascend_slice")
every_operator = pytest.mark.parametrize("name", OPERATORS)


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def compiled(function, backend="aot_eager"):
    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, backend=backend)


TRACERS = {
    "make_fx": lambda function, x: make_fx(function)(x),
    "make_fx_before_dispatch": lambda function, x: make_fx(function, pre_dispatch=True)(x),
    "make_fx_symbolic": lambda function, x: make_fx(function, tracing_mode="symbolic")(x),
    "jit": lambda function, x: torch.jit.trace(function, x),
    "export": lambda function, x: torch.export.export(Module(function), (x,), strict=False).module(),
    "compile": lambda function, _: compiled(function),
}


@pytest.fixture
def x():
    return normal(2, 16, 128)


@every_operator
@pytest.mark.parametrize("tracer", TRACERS)
def test_graph_computes_on_new_inputs(name, tracer, x):
    graph = TRACERS[tracer](OPERATORS[name], normal(*x.shape))
    assert torch.equal(graph(x), OPERATORS[name](x))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: self_attention(x, x, x),
        lambda x: self_attention(x, x, x[..., :4], causal=True),
        lambda x: self_attention(x, x, x, [3, x.shape[0] - 3]),
        lambda x: block_sparse_attention(x[None], x[None], x[None]),
        lambda x: strided_slice(x, [1], [x.shape[0] - 1]),
    ],
)
def test_symbolic_graph_computes_on_other_sizes(function):
    graph, x = make_fx(function, tracing_mode="symbolic")(normal(12, 2, 8)), normal(20, 2, 32)
    assert torch.equal(graph(x), function(x))


@pytest.mark.parametrize("tracer", ["make_fx", "jit"])
@pytest.mark.parametrize(
    "use", [lambda x, flags: x * masks.density(flags), lambda x, flags: self_attention(x, x, x, causal=flags[0])]
)
def test_a_graph_refuses_other_values_than_it_read(tracer, use, x):
    flags = torch.tensor([True, False])
    graph = TRACERS[tracer](lambda flags: use(x, flags), flags)
    assert torch.equal(graph(flags), use(x, flags))
    with pytest.raises(RuntimeError, match="when this graph was traced"):
        graph(torch.tensor([False, False]))


class SeenByDispatch(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        self.seen.append(str(function))
        return function(*arguments, **keywords or {})


class SeenByFunction(TorchFunctionMode):
    __torch_function__ = SeenByDispatch.__torch_dispatch__


@every_operator
@pytest.mark.parametrize("kind", [SeenByDispatch, SeenByFunction])
def test_modes_see_the_call(name, kind, x):
    mode = kind()
    mode.seen = []
    with mode:
        out = OPERATORS[name](x)
    assert any(each.startswith("foothill.") for each in mode.seen)
    assert torch.equal(out, OPERATORS[name](x))


@every_operator
def test_fake_tensors_and_subclasses(name, x):
    operator, other = OPERATORS[name], normal(*x.shape)
    with FakeTensorMode() as mode:
        fake = operator(mode.from_tensor(x))
    assert (fake.shape, fake.dtype) == (operator(x).shape, x.dtype)
    both = operator(TwoTensor(x, other))
    assert torch.equal(both.a, operator(x))
    assert torch.equal(both.b, operator(other))


@every_operator
def test_vmap_and_functionalize(name, x):
    operator, batch = OPERATORS[name], torch.stack([x, normal(*x.shape)])
    if name in WRITING:
        with pytest.raises(RuntimeError, match="Batching rule not implemented"):
            torch.vmap(operator)(batch)
        return
    assert torch.equal(torch.vmap(operator)(batch), torch.stack([operator(each) for each in batch]))
    assert torch.equal(torch.func.functionalize(operator)(x), operator(x))


def test_vmap_over_masks_alone():
    q, hidden = normal(1, 2, 32, 16), torch.rand(3, 1, 1, 32, 32) < 0.5
    out = torch.vmap(lambda hide: block_sparse_attention(q, q, q, hide=hide))(hidden)
    assert_near(out, torch.stack([attention(q, q, q, ~hide)[0] for hide in hidden]))


def by_dual_tensor(function, x, tangent):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(function(forward_ad.make_dual(x, tangent))).tangent


FORWARD_MODES = {
    "dual": by_dual_tensor,
    "jvp": lambda function, x, tangent: torch.func.jvp(function, (x,), (tangent,))[1],
    "traced": lambda function, x, tangent: by_dual_tensor(make_fx(function)(x), x, tangent),
}


@every_operator
@pytest.mark.parametrize("mode", FORWARD_MODES)
def test_tangent_is_right_or_refused(name, mode, x):
    operator, tangent = OPERATORS[name], normal(*x.shape)
    if "slice" in name:
        assert torch.equal(FORWARD_MODES[mode](operator, x, tangent), operator(tangent))
    else:
        with pytest.raises(NotImplementedError, match="forward-mode"):
            FORWARD_MODES[mode](operator, x, tangent)


@every_operator
def test_gradient_is_the_same_in_a_graph_or_refused(name, x):
    def grad(function):
        return torch.autograd.grad(function(x.requires_grad_()).sum(), x)[0]

    operator = OPERATORS[name]
    for function in operator, make_fx(operator)(x), compiled(operator):
        if name in DIFFERENTIABLE:
            assert torch.equal(grad(function), grad(operator))
        else:
            # Older compilers give only their own words for an exception that they meet while tracing.
            with pytest.raises(RuntimeError, match=r"no backward pass|Observed exception"):
                grad(function)
    with pytest.raises(NotImplementedError, match=r"torch\.func|no backward pass"):
        torch.func.grad(lambda x: operator(x).sum())(x.detach())


def test_scale_that_cannot_get_its_derivative_is_refused(x):
    scale, q = torch.tensor(0.1, requires_grad=True), x.transpose(0, 1).contiguous()
    with pytest.raises(NotImplementedError, match="scale_value"):
        torch_npu._npu_flash_attention_unpad(q, q, q, torch.tensor([16]).int(), scale, 2, 2, torch.empty_like(q))
    with pytest.raises(NotImplementedError, match="forward-mode"):
        by_dual_tensor(lambda scale: self_attention(q, q, q, scale=scale), scale.detach(), torch.ones(()))
    with pytest.raises(ValueError, match=r"scale has shape \(2,\)"):
        self_attention(q, q, q, scale=torch.ones(2))


@pytest.mark.parametrize("tracer", ["make_fx", "jit", "export", "compile"])
@pytest.mark.parametrize("features", [128, 64])
def test_scale_tensor_stays_an_input(tracer, features, x):
    q = x.transpose(0, 1)
    graph = TRACERS[tracer](lambda scale: self_attention(q, q, q[..., :features], scale=scale), torch.tensor(0.5))
    assert torch.equal(graph(torch.tensor(0.0625)), self_attention(q, q, q[..., :features], scale=0.0625))


@pytest.mark.parametrize("tracer", ["make_fx", "make_fx_before_dispatch", "jit"])
@pytest.mark.parametrize(
    "call",
    [
        lambda x, numbers: block_sparse_attention(*[x[:, None]] * 3, q_lengths=numbers),
        lambda x, numbers: self_attention(*[x.transpose(0, 1)] * 3, list(numbers)),
        lambda x, numbers: strided_slice(x, [0, 0], numbers),
    ],
    ids=["lengths", "list_of_lengths", "index"],
)
def test_graph_refuses_other_numbers_than_it_was_traced_with(tracer, call, x):
    numbers = torch.tensor([5, 11])
    graph = TRACERS[tracer](lambda numbers: call(x, numbers), numbers)
    assert torch.equal(graph(numbers.clone()), call(x, numbers))
    with pytest.raises(RuntimeError, match="when this graph was traced"):
        graph(numbers.flip(0))


def test_compiled_call_takes_any_lengths():
    def packed(x, lengths):
        return self_attention(x, x, x, lengths, causal=True), self_attention(x, x, x[..., :16], lengths)

    torch.compiler.reset()
    graph = torch.compile(packed, fullgraph=True, dynamic=True, backend="aot_eager")
    for lengths in [5, 11], [30, 7]:
        x = normal(sum(lengths), 2, 32)
        torch.testing.assert_close(graph(x, lengths), packed(x, lengths), rtol=0, atol=0)


def test_jit_trace_takes_other_sizes_unless_it_froze_one():
    short, long = normal(1, 2, 40, 32), normal(1, 2, 60, 32)
    graph = torch.jit.trace(lambda q: block_sparse_attention(q, q, q, causal=True), short)
    assert torch.equal(graph(long), block_sparse_attention(long, long, long, causal=True))
    for freezes in [
        lambda q: block_sparse_attention(q, q, q, kv_lengths=[20]),
        lambda q: block_sparse_attention(q, q, q, masks.causal(q.shape[2])),
        lambda q: block_sparse_attention(q, q, q, masks.top_k(q, q, 1)),
        lambda q: torch_npu.npu_indexing(q, [0, 0, 0], q.shape[:3], [1, 1, 2]),
    ]:
        graph = torch.jit.trace(freezes, short)
        assert torch.equal(graph(-short), freezes(-short))
        with pytest.raises(RuntimeError, match="when this graph was traced"):
            graph(long)


@pytest.mark.parametrize("operator", [foothill.all_to_all_all_gather_bmm, foothill.bmm_reduce_scatter_all_to_all])
@pytest.mark.parametrize("tracer", [*TRACERS, pytest.param("inductor", marks=pytest.mark.slow)])
def test_collective_with_an_unused_result_still_runs(operator, tracer, x):
    groups = alone()

    def layer(x):
        operator(x, x.mT, **groups)
        return x.mT

    graph = compiled(layer, tracer) if tracer == "inductor" else TRACERS[tracer](layer, x)
    if isinstance(graph, torch.fx.GraphModule):
        graph.graph.eliminate_dead_code()
        graph.recompile()
    graph(x)
    groups["ep"].close()
    with pytest.raises((ValueError, RuntimeError), match="names no communicator"):
        graph(x)


@pytest.mark.skipif(not hasattr(torch.Tag, "cudagraph_unsafe"), reason="needs PyTorch 2.8")
def test_collectives_stay_out_of_cuda_graphs():
    for name in "_all_to_all_all_gather_bmm", "_bmm_reduce_scatter_all_to_all":
        assert torch.Tag.cudagraph_unsafe in getattr(torch.ops.foothill, name).default.tags
