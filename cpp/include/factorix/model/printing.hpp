// Variables, factors and models as text, for people to read.
#pragma once
#include <ostream>

#include <factorix/model/factor_graph.hpp>

namespace factorix {

/// As `x3`, for the label 3.
FACTORIX_API std::ostream& operator<<(std::ostream& out, Var var);

/// The first entries, one joint state a line and the last variable fastest. One beyond floats is written as `exp(...)`.
FACTORIX_API std::ostream& operator<<(std::ostream& out, const Factor& factor);

/// One line, with the first names.
FACTORIX_API std::ostream& operator<<(std::ostream& out, const FactorGraph& graph);

}  // namespace factorix

#ifndef FACTORIX_COMPILED
#include <factorix/model/printing.ipp>
#endif
