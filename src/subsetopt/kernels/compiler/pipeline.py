"""Numba pipelines that do no more than kernels need, and so shorten the wait on a first run.

Numba optimises and assembles every function together with all that it calls, so code five calls deep goes through
LLVM a dozen times. Here a step is only translated, and the kernel at the top links and optimises the whole once.
This overrides private methods, so `jit` uses it only on tested versions of Numba.
"""

import copy
import functools
import gc
from typing import Any

import llvmlite.binding as llvm
from numba.core import typed_passes, types, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import PassManager
from numba.core.targetconfig import ConfigStack

from subsetopt.kernels.compiler.lowering import KernelLowering, is_extreme

# Numba's other passes serve closures, comprehensions, `with`, `raise` and `literal_unroll`, which kernels do without.
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    KernelLowering,
    typed_passes.NoPythonBackend,
)


class _Library(JITCodeLibrary):
    def add_linking_library(self, library: Any) -> None:
        """List all that is called, directly or not. Callers come first: the linker skips what nothing calls yet."""
        library._ensure_finalized()
        called = [library, *library._linking_libraries] if isinstance(library, _StepLibrary) else [library]
        self._linking_libraries: list[Any] = [each for each in self._linking_libraries if each not in called] + called

    def _optimize_functions(self, module: Any) -> None:
        """Only shrink the code, which is copied into every kernel that calls it."""
        module.data_layout = self._codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, llvm.create_pass_builder(self._codegen._tm, llvm.create_pipeline_tuning_options()))


class _StepLibrary(_Library):
    def finalize(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """A step is never assembled on its own, so it has no address at which to store an environment."""
        codegen = copy.copy(self._codegen)
        codegen.set_env = lambda name, environment: None
        return codegen


class _KernelLibrary(_Library):
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = "internal"  # lets LLVM strip the arguments and error codes that a step never uses
        options = llvm.create_pipeline_tuning_options(speed_level=3)
        # Kernels are vectorised by hand, and their loops are too short to gain from unrolling.
        options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


@functools.cache
class _RememberedTyping:
    """Stands in for a typing context, which would try every template again on every sweep over every function."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._signatures: dict[Any, Any] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        if is_extreme(function, arguments):  # Numba would compile a function to learn this
            kind = self._context.unify_types(*map(types.unliteral, arguments))
            return kind(*[kind] * len(arguments))
        call = function, *arguments, *dict(keywords).items()
        if (signature := self._signatures.get(call)) is None:
            signature = self._signatures[call] = self._context.resolve_function_type(function, arguments, keywords)
        return signature


class StepCompiler(Compiler):
    library_class: Any = _StepLibrary

    def define_pipelines(self) -> Any:
        state, passed_on = self.state, ConfigStack().top()
        state.typingctx = _RememberedTyping(state.typingctx)
        state.library = self.library_class(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        # Numba compiles a callee anew for each set of flags that its callers have, and it inherits them.
        passed_on.forceinline, passed_on.no_cpython_wrapper = False, True
        manager = PassManager("kernel")
        for each in _PASSES:
            manager.add_pass(each)
        manager.finalize()
        return [manager]


class KernelCompiler(StepCompiler):
    library_class = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        """Rest the garbage collector, which would go through millions of objects again and again."""
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


STEP_OPTIONS = {"no_cfunc_wrapper": True, "no_rewrites": True, "pipeline_class": StepCompiler}
KERNEL_OPTIONS = STEP_OPTIONS | {"pipeline_class": KernelCompiler}
