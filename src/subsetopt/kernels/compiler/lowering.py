"""Shorter ways from Numba's typed instructions to LLVM's, for the few that make up most of a kernel.

They mean what Numba's do, and leave LLVM far less to clear away. Like `pipeline`, this overrides private methods.
"""

import functools
from collections import Counter
from operator import getitem, gt, lt, mul, setitem
from operator import pow as power
from typing import Any

from numba.core import cgutils, ir, types
from numba.core.analysis import compute_use_defs
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.registry import cpu_target
from numba.core.typed_passes import NativeLowering
from numba.np.arrayobj import load_item, store_item

_REPLACES_IF = {max: gt, min: lt}


def is_extreme(function: Any, arguments: Any) -> bool:
    """Say whether a call is to `min` or `max` of some numbers."""
    is_numeric = all(isinstance(kind, types.Number) for kind in arguments)
    return getattr(function, "typing_key", None) in _REPLACES_IF and len(arguments) > 1 and is_numeric


class _Lower(Lower):
    def init(self) -> None:
        """Give no place on the stack to a variable that is set once, before all its uses."""
        names, seen, early = compute_use_defs(self.func_ir.blocks), set[str](), set[str]()
        for label in sorted(self.blocks):
            early |= names.usemap[label] - seen
            seen |= names.defmap[label]
        counts = Counter(each.target.name for block in self.blocks.values() for each in block.find_insts(ir.Assign))
        self._singly_assigned_vars = {name for name, count in counts.items() if count == 1} - early
        self._blk_local_varmap: dict[str, Any] = {}

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        """There is no old reference to release, and no debugger to tell."""
        if name in self._singly_assigned_vars:
            self._blk_local_varmap[name] = value
        else:
            self.builder.store(value, self.getvar(name))

    def alloca(self, name: str, kind: Any) -> Any:
        return cgutils.alloca_once(self.builder, self.context.get_value_type(kind), name=name)

    def lower_binop(self, result: Any, expression: Any, operator: Any) -> Any:
        signature = self.fndesc.calltypes[expression]
        if operator is power and self.typeof(expression.rhs.name) == types.literal(2):
            base = self._cast_var(expression.lhs, result)
            return self._emit(mul, result(result, result), [base, base])
        return self._apply(operator, signature, (expression.lhs, expression.rhs), result)

    def lower_call(self, result: Any, expression: Any) -> Any:
        function, kinds = self.typeof(expression.func.name), self.fndesc.calltypes[expression].args
        if getattr(function, "typing_key", None) is len and isinstance(kinds[0], types.Array):
            return self.context.cast(self.builder, self._sizes(expression.args[0], "shape")[0], types.intp, result)
        if not is_extreme(function, kinds):
            return super().lower_call(result, expression)
        kind, comparison = kinds[0], _REPLACES_IF[function.typing_key]
        best, *others = (self._cast_var(each, kind) for each in expression.args)
        for other in others:
            best = self.builder.select(self._emit(comparison, types.boolean(kind, kind), [other, best]), other, best)
        return self.context.cast(self.builder, best, kind, result)

    def lower_getitem(self, result: Any, expression: Any, array: ir.Var, index: ir.Var, signature: Any) -> Any:
        if not _is_plain_indexing(*signature.args):
            return self._apply(getitem, signature, (array, index), result)
        address = self._address(array, index, signature.args[1])
        if isinstance(signature.return_type, types.Array):
            value = self._row(array, address, signature.return_type)
        else:
            value = load_item(self.context, self.builder, signature.args[0], address)
        return self.context.cast(self.builder, value, signature.return_type, result)

    def lower_setitem(self, array: ir.Var, index: ir.Var, value: ir.Var, signature: Any) -> None:
        kind, index_kind, value_kind = signature.args
        if _is_plain_indexing(kind, index_kind) and len(_parts(index_kind)) == kind.ndim:
            item = self.context.cast(self.builder, self._cast_var(value, value_kind), value_kind, kind.dtype)
            store_item(self.context, self.builder, kind, item, self._address(array, index, index_kind))
        else:
            self._apply(setitem, signature, (array, index, value), signature.return_type)

    def _apply(self, operator: Any, signature: Any, operands: tuple[ir.Var, ...], result: Any) -> Any:
        values = [self._cast_var(*pair) for pair in zip(operands, signature.args, strict=True)]
        return self.context.cast(self.builder, self._emit(operator, signature, values), signature.return_type, result)

    def _emit(self, operator: Any, signature: Any, values: list[Any]) -> Any:
        generate = _generator(operator, signature.args)
        self.context.add_linking_libs(getattr(generate, "libs", ()))
        return generate(self.context, self.builder, signature, values)

    def _field(self, array: ir.Var, name: str) -> Any:
        """Numba would copy the array's whole record to the stack first."""
        model = self.context.data_model_manager[self.typeof(array.name)]
        return model.get(self.builder, self.loadvar(array.name), name)

    def _sizes(self, array: ir.Var, name: str) -> list[Any]:
        return cgutils.unpack_tuple(self.builder, self._field(array, name))

    def _address(self, array: ir.Var, index: ir.Var, kind: Any) -> Any:
        """Return the place of an item or a row."""
        context, builder, given = self.context, self.builder, self._cast_var(index, kind)
        indices = cgutils.unpack_tuple(builder, given) if isinstance(kind, types.BaseTuple) else [given]
        may_wrap = any(getattr(part, "literal_value", -1) < 0 for part in _parts(self.typeof(index.name)))
        data, shape, checks = self._field(array, "data"), self._sizes(array, "shape"), context.enable_boundscheck
        return cgutils.get_item_pointer2(context, builder, data, shape, None, "C", indices, may_wrap, checks)

    def _row(self, array: ir.Var, address: Any, kind: Any) -> Any:
        builder, model = self.builder, self.context.data_model_manager[kind]
        shape, strides = (self._sizes(array, name)[-kind.ndim :] for name in ("shape", "strides"))
        fields = {
            "data": address,
            "nitems": functools.reduce(builder.mul, shape),
            "itemsize": self._field(array, "itemsize"),
            "shape": cgutils.pack_array(builder, shape),
            "strides": cgutils.pack_array(builder, strides),
        }
        row = model.get_value_type()(None)
        for name, value in fields.items():
            row = model.set(builder, row, value, name)
        return row


@register_pass(mutates_CFG=True, analysis_only=False)
class KernelLowering(NativeLowering):
    _name = "subsetopt_lowering"
    lowering_class = _Lower


def _parts(index: Any) -> tuple[Any, ...]:
    return tuple(index) if isinstance(index, types.BaseTuple) else (index,)


def _is_plain_indexing(array: Any, index: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C" and set(_parts(index)) == {types.int64}


@functools.cache
def _generator(operator: Any, operands: tuple[Any, ...]) -> Any:
    """Find what emits an operation. Numba would look through every template again at each use."""
    typing = cpu_target.typing_context
    function = typing.resolve_value_type(operator)
    signature = function.get_call_type(typing, operands, {})
    return cpu_target.target_context._defns[function.get_impl_key(signature)].find(signature.args)
