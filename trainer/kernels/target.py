"""Which instructions the kernels use, and how they are compiled and cached."""

import functools
import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numba.core.config
from filelock import FileLock
from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary, get_host_cpu_features
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from platformdirs import user_cache_path

from ...model import InputError
from ...support.files import cache_folder

# Numba makes its settings and its decorator's options at run time, so they have no static types.
config: Any = numba.core.config
njit: Any = numba.njit

Function = TypeVar("Function", bound=Callable[..., Any])

_NEEDS = {"vnni": {"+avx512vnni", "+avx512bw"}, "avx2": {"+avx2"}, "portable": set()}
_features = config.CPU_FEATURES
_features = get_host_cpu_features() if _features is None else _features
AVAILABLE = [name for name, needs in _NEEDS.items() if needs <= set(_features.split(","))]
ISA = os.environ.get("PISIGMA_ISA") or AVAILABLE[0]
if ISA not in AVAILABLE:
    raise InputError(f"PISIGMA_ISA is {ISA!r}, but this CPU runs only {', '.join(AVAILABLE)}")


def _cache_folder() -> Path:
    # Numba watches only a kernel's own file, so the folder's name covers the files that it calls into.
    digest = hashlib.sha256(f"{ISA} {_features} {numba.__version__} {__file__}".encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("pisigma")
    return cache_folder(Path(root, "kernels", digest.hexdigest()[:16]))


_CACHE = _cache_folder()
# Without the runtime there is no reference counting in the inner loops.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def start_numba() -> None:
    """Do now the third of a second's work that would otherwise hold up the first call of a kernel."""
    with global_compiler_lock:
        cast(Any, cpu_target).target_context.refresh()


def inline(function: Function) -> Function:
    """A part of a kernel that is compiled into its callers."""
    return cast(Function, njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def routine(function: Function) -> Function:
    """A part of a kernel that is long enough to be worth a call."""
    return cast(Function, njit(no_cpython_wrapper=True, **_OPTIONS)(function))


class _SealedLibrary(JITCodeLibrary):
    """A kernel's machine code, which calls only its own copies of the routines.

    Those copies are optimised once more, which reorders sums of floats. Numba leaves them as weak symbols,
    so the process that compiled them would call the originals, and round otherwise than the cached kernel.
    """

    def _finalize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._finalize_final_module()


class _KernelCompiler(Compiler):
    """Numba's compiler, writing into a `_SealedLibrary`."""

    def compile_extra(self, func: Any) -> Any:
        state: Any = self.state
        state.library = _SealedLibrary(state.targetctx.codegen(), func.__qualname__)
        state.library.enable_object_caching()
        return super().compile_extra(func)


def kernel(function: Function) -> Function:
    """An entry point. One process compiles it, and the others wait and then load it from the cache."""
    usual = config.CACHE_DIR
    config.CACHE_DIR = str(_CACHE)
    compiled: Any = njit(nogil=True, cache=True, pipeline_class=_KernelCompiler, **_OPTIONS)(function)
    config.CACHE_DIR = usual

    def is_cached() -> bool:
        return any(_CACHE.glob(f"*/*.{function.__name__}-*.nbc"))

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        # Loading takes no lock, or a thousand ranks would do it one after another.
        if not compiled.overloads and not is_cached():
            with FileLock(_CACHE / f"{function.__name__}.lock"):
                if not is_cached():
                    logging.getLogger("pisigma").info(
                        "Compiling the %s kernel for this CPU; later runs reuse it", function.__name__
                    )
                    compiled.compile(tuple(map(numba.typeof, arguments)))
        return compiled(*arguments)

    return cast(Function, call)
