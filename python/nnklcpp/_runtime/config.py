"""What this installation runs on."""

from nnklcpp import _core
from nnklcpp._runtime.parallel import thread_count

__version__ = "0.3.0"


def show_config() -> None:
    """Print the version, the SIMD kernels in use and the default number of threads."""
    print(f"nnklcpp {__version__}")
    print(f"SIMD: {_core.simd()} (this CPU runs {', '.join(_core.supported_simd())})")
    if _core.has_openmp:
        print(f"OpenMP threads: {thread_count(None)} of {_core.core_count()} cores")
    else:
        print("OpenMP threads: 1 (built without OpenMP)")
