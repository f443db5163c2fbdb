"""Numba pipelines that optimise a kernel once, as a whole.

Numba optimises and assembles every function together with all that it calls, so code five calls deep goes through
LLVM a dozen times. Here a step is only translated, and the kernel at the top does the rest. That more than halves the
wait on a first run. It overrides private methods, so `jit` uses it only on tested versions of Numba.
"""

import copy
from typing import Any

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _StepLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """A step is never assembled on its own, so it has no address at which to store an environment."""
        codegen = copy.copy(self._codegen)
        codegen.set_env = lambda name, environment: None
        return codegen


class _KernelLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = "internal"  # lets LLVM strip the arguments and error codes that a step never uses
        options = llvm.create_pipeline_tuning_options(speed_level=3)
        # Kernels are vectorised by hand, and their loops are too short to gain from unrolling.
        options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class StepCompiler(Compiler):
    library_class: Any = _StepLibrary

    def define_pipelines(self) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        return super().define_pipelines()


class KernelCompiler(StepCompiler):
    library_class = _KernelLibrary


_SHORTCUTS = {"no_cfunc_wrapper": True, "no_rewrites": True}
STEP_OPTIONS = _SHORTCUTS | {"pipeline_class": StepCompiler}
KERNEL_OPTIONS = _SHORTCUTS | {"pipeline_class": KernelCompiler}
