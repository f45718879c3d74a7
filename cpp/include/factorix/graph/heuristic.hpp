// The ways to choose an elimination order. It is apart from them because every user's compiler reads it.
#pragma once
#include <cstdint>

#include <factorix/support/compiler.hpp>

namespace factorix {

enum class Heuristic : std::uint8_t { search, min_fill, weighted_min_fill, min_weight, min_neighbours };

}  // namespace factorix
