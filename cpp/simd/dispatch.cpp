#include "simd/dispatch.hpp"

#include <cstdlib>
#include <stdexcept>
#include <string>

#define NNKLCPP_DECLARE_KERNELS(isa)                                                 \
  namespace isa {                                                                    \
  extern const SearchKernels kSearch;                                                \
  extern const DenseKernels kDense;                                                  \
  extern const NetworkKernels kNetwork;                                              \
  extern const TreeGrowthKernels kTreeGrowth;                                        \
  extern const HouseholderKernels kHouseholder;                                      \
  NearKernel find_near;                                                              \
  VoteKernel count_tile;                                                             \
  constexpr InstructionSet kAll{#isa,         &kSearch,      &kDense,   &kNetwork,   \
                                &kTreeGrowth, &kHouseholder, find_near, count_tile}; \
  }

namespace nnkl {

NNKLCPP_DECLARE_KERNELS(baseline)
#ifdef NNKLCPP_HAS_X86_KERNELS
NNKLCPP_DECLARE_KERNELS(avx2)
NNKLCPP_DECLARE_KERNELS(avx512)
#endif

const std::vector<InstructionSet>& supported_instruction_sets() {
  // Never freed: a daemon thread may still be in the core when the process exits.
  static const auto* const supported = [] {
    auto* sets = new std::vector{baseline::kAll};
#ifdef NNKLCPP_HAS_X86_KERNELS
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
      sets->push_back(avx2::kAll);
      if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) {
        sets->push_back(avx512::kAll);
      }
    }
#endif
    return sets;
  }();
  return *supported;
}

const InstructionSet& instruction_set_named(std::string_view name) {
  std::string allowed;
  for (const InstructionSet& set : supported_instruction_sets()) {
    if (set.name == name) return set;
    allowed += (allowed.empty() ? "" : ", ") + std::string(set.name);
  }
  throw std::invalid_argument("NNKLCPP_SIMD must be one of " + allowed + " on this CPU, not '" +
                              std::string(name) + "'");
}

const InstructionSet& simd() {
  static const InstructionSet& chosen = []() -> const InstructionSet& {
    const char* forced = std::getenv("NNKLCPP_SIMD");
    return forced && *forced ? instruction_set_named(forced) : supported_instruction_sets().back();
  }();
  return chosen;
}

}  // namespace nnkl
