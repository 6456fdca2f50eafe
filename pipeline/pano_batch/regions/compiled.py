"""How the inner loops are compiled."""

from collections.abc import Callable
from typing import Any, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

# Sums may be reordered, so that they vectorise. Infinities must keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Called from Python. Machine code is cached on disk, in the user's cache folder if the package is read-only.

    A kernel never calls a kernel. The callee would be optimised twice, alone and with its caller, and the last digit
    of a sum would depend on which copy a process had loaded first. It calls only helpers, and those from its own
    file, since the cache doesn't notice a change in another.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Called only from kernels, into which it is inlined."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def _emit_prefetch(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *(cgutils.int32_t(flag) for flag in (1, 3, 1))])  # write, keep, data

    return numba.void(array, numba.uint64), emit


# prefetch(array, flat index) asks the processor for memory that is about to be needed. Any index is safe.
prefetch: Callable[[Any, Any], None] = intrinsic(_emit_prefetch)
