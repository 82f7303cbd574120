"""torch.compile makes a graph for each length of a list, and gives up after eight. A tensor's length can vary."""

import functools
from typing import Any

import torch
from torch._dynamo.bytecode_transformation import create_call_function
from torch._dynamo.comptime import comptime
from torch._dynamo.source import FloatTensorSource
from torch._dynamo.variables.builder import VariableBuilder
from torch._dynamo.variables.lazy import LazyVariableTracker


def _load_as_tensor(source: Any, codegen: Any) -> None:
    codegen.add_push_null(lambda: codegen.load_import_from("torch", "_as_tensor_fullprec"))
    codegen(source)
    codegen.extend_output(create_call_function(1, False))


def _replace_list(context: Any) -> None:
    """Runs inside Dynamo. It passes the list as Dynamo passes a float: through torch.as_tensor, outside the graph."""
    translator = context._i_will_not_complain_if_bc_breaks_InstructionTranslator()
    variable = translator.symbolic_locals["lengths"]
    if not issubclass(type(variable), LazyVariableTracker) or variable.is_realized():
        return  # the compiled code made it or has read it, and so depends on its length anyway
    given = variable.peek_value()
    if type(given) in (list, tuple) and given and all(type(each) is int for each in given):
        source = FloatTensorSource(variable.source)
        vars(source)["reconstruct"] = functools.partial(_load_as_tensor, variable.source)
        translator.symbolic_locals["lengths"] = VariableBuilder(translator, source)(torch.tensor(given))


def as_tensor(lengths: Any) -> Any:
    """A list of ints that the compiled function was given, as a tensor. Anything else as it is."""
    comptime(_replace_list)
    return lengths
