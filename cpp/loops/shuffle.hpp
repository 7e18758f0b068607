#pragma once

#include <cstdint>
#include <span>
#include <utility>

namespace nnkl {

// Fisher and Yates's shuffle, driven by SplitMix64. std::shuffle differs between standard
// libraries, and a seed should mean the same permutation everywhere.
inline void shuffle(std::span<float> values, std::uint64_t seed) {
  for (std::size_t count = values.size(); count > 1; --count) {
    std::uint64_t bits = seed += 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    bits ^= bits >> 31;
    const auto chosen = static_cast<std::size_t>(static_cast<__uint128_t>(bits) * count >> 64);
    std::swap(values[count - 1], values[chosen]);
  }
}

}  // namespace nnkl
