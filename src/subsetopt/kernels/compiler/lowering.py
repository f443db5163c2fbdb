"""Shorter ways from Numba's typed instructions to LLVM's, for the few that make up most of a kernel.

They mean what Numba's do. Like `pipeline`, this overrides private methods.
"""

import functools
from operator import getitem, setitem
from typing import Any

from numba.core import cgutils, ir, types
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.registry import cpu_target
from numba.core.typed_passes import NativeLowering
from numba.np.arrayobj import load_item, store_item


class _Lower(Lower):
    def lower_binop(self, result: Any, expression: Any, operator: Any) -> Any:
        return self._apply(operator, self.fndesc.calltypes[expression], (expression.lhs, expression.rhs), result)

    def lower_getitem(self, result: Any, expression: Any, array: ir.Var, index: ir.Var, signature: Any) -> Any:
        if not _is_plain_indexing(*signature.args):
            return self._apply(getitem, signature, (array, index), result)
        address = self._address(array, index, signature)
        if isinstance(signature.return_type, types.Array):
            value = self._row(array, address, signature.return_type)
        else:
            value = load_item(self.context, self.builder, signature.args[0], address)
        return self.context.cast(self.builder, value, signature.return_type, result)

    def lower_setitem(self, array: ir.Var, index: ir.Var, value: ir.Var, signature: Any) -> None:
        kind, index_kind, _ = signature.args
        if _is_plain_indexing(kind, index_kind) and len(_parts(index_kind)) == kind.ndim:
            item = self._cast_var(value, kind.dtype)
            store_item(self.context, self.builder, kind, item, self._address(array, index, signature))
        else:
            self._apply(setitem, signature, (array, index, value), signature.return_type)

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        """There is no old reference to release, and no debugger to tell."""
        if name in self._singly_assigned_vars:
            self._blk_local_varmap[name] = value
        else:
            self.builder.store(value, self.getvar(name))

    def alloca(self, name: str, kind: Any) -> Any:
        return cgutils.alloca_once(self.builder, self.context.get_value_type(kind), name=name)

    def _apply(self, operator: Any, signature: Any, operands: tuple[ir.Var, ...], result: Any) -> Any:
        values = [self._cast_var(*pair) for pair in zip(operands, signature.args, strict=True)]
        generate = _generator(operator, signature.args)
        self.context.add_linking_libs(getattr(generate, "libs", ()))
        value = generate(self.context, self.builder, signature, values)
        return self.context.cast(self.builder, value, signature.return_type, result)

    def _field(self, array: ir.Var, name: str) -> Any:
        """Numba would copy the array's whole record to the stack first."""
        return self.context.data_model_manager[self.typeof(array.name)].get(
            self.builder, self.loadvar(array.name), name
        )

    def _address(self, array: ir.Var, index: ir.Var, signature: Any) -> Any:
        """Return the place of an item or a row. A negative index counts from the end."""
        context, builder, (kind, index_kind, *_) = self.context, self.builder, signature.args
        indices = self._cast_var(index, index_kind)
        indices = cgutils.unpack_tuple(builder, indices) if isinstance(index_kind, types.BaseTuple) else [indices]
        shape = cgutils.unpack_tuple(builder, self._field(array, "shape"), kind.ndim)
        data = self._field(array, "data")
        return cgutils.get_item_pointer2(
            context, builder, data, shape, None, "C", indices, True, context.enable_boundscheck
        )

    def _row(self, array: ir.Var, address: Any, kind: Any) -> Any:
        builder, model = self.builder, self.context.data_model_manager[kind]
        shape, strides = (
            cgutils.unpack_tuple(builder, self._field(array, name))[-kind.ndim :] for name in ("shape", "strides")
        )
        fields = {
            "data": address,
            "nitems": functools.reduce(functools.partial(builder.mul, flags=["nsw"]), shape),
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
