// Results as text, for any output stream.
#pragma once
#include <ostream>

#include <factorix/infer/result.hpp>

namespace factorix {

FACTORIX_API std::ostream& operator<<(std::ostream& out, const RunInfo& info);

/// How the answer was obtained, then a line for each variable that the run covered.
FACTORIX_API std::ostream& operator<<(std::ostream& out, const Result& result);

FACTORIX_API std::ostream& operator<<(std::ostream& out, const MapResult& best);

FACTORIX_API std::ostream& operator<<(std::ostream& out, const Cost& cost);

}  // namespace factorix

#ifndef FACTORIX_COMPILED
#include <factorix/infer/printing.ipp>
#endif
