"""What this installation runs on."""

from nnklcpp import _core

__version__ = "0.1.0"


def show_config() -> None:
    """Print the version, the SIMD kernels in use and the default number of threads."""
    print(f"nnklcpp {__version__}")
    print(f"SIMD: {_core.simd()} (this CPU runs {', '.join(_core.supported_simd())})")
    print(f"OpenMP threads: {_core.max_threads()} of {_core.core_count()} cores")
