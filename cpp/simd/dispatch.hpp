// The one place that chooses an instruction set.
//
// Each kernel source is compiled once per instruction set, into a namespace of that name (see
// `add_kernels` in CMakeLists.txt). To add a kernel, list its source there and give it a field
// here.
#pragma once

#include <string_view>
#include <vector>

#include "loops/vote_kernel.hpp"
#include "models/near_kernel.hpp"

namespace nnkl {

struct SearchKernels;
struct DenseKernels;
struct NetworkKernels;
struct TreeGrowthKernels;
struct HouseholderKernels;

struct InstructionSet {
  const char* name;
  const SearchKernels* search;
  const DenseKernels* dense;
  const NetworkKernels* network;
  const TreeGrowthKernels* tree_growth;
  const HouseholderKernels* householder;
  NearKernel* find_near;
  VoteKernel* count_votes;
};

// Those that this CPU can run, slowest first.
const std::vector<InstructionSet>& supported_instruction_sets();

// Throws unless `name` is among them.
const InstructionSet& instruction_set_named(std::string_view name);

// The fastest, unless the environment variable NNKLCPP_SIMD names another.
const InstructionSet& simd();

inline const DenseKernels& dense() { return *simd().dense; }

}  // namespace nnkl
