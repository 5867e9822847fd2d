"""How the search's inner loops are compiled."""

from collections.abc import Callable
from typing import Any

from numba import boolean, njit
from numba.extending import intrinsic, register_jitable

_FLAGS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    # Reassociation lets sums use vector instructions.
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    # Kernels allocate nothing, so they need no reference counts, which add half to their time or
    # more. numba does not document this flag; without it the results are the same.
    "_nrt": False,
}
kernel: Callable[[Callable], Any] = njit(cache=True, **_FLAGS)
# For kernels that only other kernels call. They are compiled into their callers.
inner: Callable[[Callable], Any] = register_jitable(**_FLAGS)


def _trailing_zeros(typing_context: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(boolean, False))

    return number(number), generate


# The position of an integer's lowest set bit, in one machine instruction.
lowest_bit: Any = intrinsic(_trailing_zeros)
