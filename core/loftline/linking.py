"""Compiling a kernel and all that it calls as one program.

Left to itself, Numba optimises each function and makes machine code of it, and then does both again inside every
caller, at every depth. Here a callee stops at LLVM's intermediate form, and only what Python calls goes further.
"""

from functools import cached_property
from types import SimpleNamespace
from typing import Any

from llvmlite.binding import Linkage
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher


class _Library(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """One by one they need no optimising, since the program's passes cover them."""
        module.data_layout = self._codegen._data_layout

    def _defined(self) -> set[str]:
        return {function.name for function in self.get_defined_functions()}

    def _set_linkage(self, linkage: Linkage, but: set[str]) -> None:
        for function in self.get_defined_functions():
            if function.name not in but:
                function.linkage = linkage

    def _take_in(self, callees: list[Any]) -> None:
        """Link these and all that they call, each once. LLVM may drop a copy that nothing calls any more."""
        own, found = self._defined(), list(dict.fromkeys(callees))
        for library in found:
            if isinstance(library, _Part):
                self._final_module.link_in(library._final_module, preserve=True)
                found += [callee for callee in dict.fromkeys(library._linking_libraries) if callee not in found]
        for library in found:  # Numba's own come last, since only what is called by then is taken from them
            if not isinstance(library, _Part):
                self._final_module.link_in(library._get_module_for_linking(), preserve=True)
        self._set_linkage(Linkage.linkonce_odr, but=own)


class _Part(_Library):
    """One callee, as it was lowered. It has no machine code, and so no address and no environment."""

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """For a caller that Numba compiles in its own way."""
        whole = _Library(self._codegen, self.name)
        whole._take_in([self])
        return whole._final_module


class _Program(_Library):
    def finalize(self) -> None:
        self._entries = self._defined()
        self._take_in(self._linking_libraries)
        self._linking_libraries: list[Any] = []
        super().finalize()

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)
        # Private, so that no other program's copy stands in for ours. Any sooner, and LLVM would merge all that are
        # called once into one vast function, which takes it twice as long.
        self._set_linkage(Linkage.internal, but=self._entries)


class _Compiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        kind = _Part if self.state.flags.no_cpython_wrapper else _Program
        self.state.library = kind(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class Callee(CPUDispatcher):  # type: ignore[misc]
    """A function that only kernels call."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        super().__init__(function, targetoptions=options | {"no_cpython_wrapper": True}, pipeline_class=_Compiler)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Numba would compile a copy for each constant argument. LLVM folds constants in as it inlines."""
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


class Kernel(CPUDispatcher):  # type: ignore[misc]
    """A function that Python may call. To another kernel it is a callee like any other."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        super().__init__(function, targetoptions=options, pipeline_class=_Compiler)

    @cached_property
    def _callee(self) -> Callee:
        return Callee(self.py_func, self.targetoptions)

    @property
    def _numba_type_(self) -> Any:
        return self._callee._numba_type_
