// The options of join-graph propagation.
#pragma once
#include <factorix/methods/wmb/options.hpp>

namespace factorix {

struct IjgpOptions : BucketOptions {
    IjgpOptions() { max_iter = 60; }  // unlike a bound, the marginals are of little use until they settle
};

namespace detail {
class IjgpSolver;
}  // namespace detail
using Ijgp = EngineOf<detail::IjgpSolver, IjgpOptions>;

}  // namespace factorix
