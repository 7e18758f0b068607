#include "search/dispatch.hpp"

#include <cstdlib>
#include <stdexcept>
#include <string>

namespace nnkl {

std::vector<const Kernels*> supported_kernels() {
  std::vector<const Kernels*> supported{&baseline::kKernels};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    supported.push_back(&avx2::kKernels);
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) {
      supported.push_back(&avx512::kKernels);
    }
  }
#endif
  return supported;
}

const Kernels& kernels_named(std::string_view name) {
  std::string allowed;
  for (const Kernels* kernels : supported_kernels()) {
    if (kernels->name == name) return *kernels;
    allowed += (allowed.empty() ? "" : ", ") + std::string(kernels->name);
  }
  throw std::invalid_argument("NNKLCPP_SIMD must be one of " + allowed + " on this CPU, not '" +
                              std::string(name) + "'");
}

const Kernels& default_kernels() {
  static const char* const forced = std::getenv("NNKLCPP_SIMD");
  static const Kernels& chosen =
      forced && *forced ? kernels_named(forced) : *supported_kernels().back();
  return chosen;
}

}  // namespace nnkl
