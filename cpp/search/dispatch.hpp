#pragma once

#include <string_view>
#include <vector>

#include "search/kernels.hpp"

namespace nnkl {

// The kernels that this CPU can run, slowest first.
std::vector<const Kernels*> supported_kernels();

// Throws unless `name` is among them.
const Kernels& kernels_named(std::string_view name);

// The fastest, unless the environment variable NNKLCPP_SIMD names another.
const Kernels& default_kernels();

}  // namespace nnkl
