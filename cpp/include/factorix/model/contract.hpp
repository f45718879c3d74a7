// Table contraction: multiply tables, then sum or maximise onto a scope.
#pragma once
#include <algorithm>
#include <vector>

#include <factorix/model/layout.hpp>
#include <factorix/support/progress.hpp>

namespace factorix {

enum class Semiring : std::uint8_t { sum, max };

/// out(x_output) = sum or max, over the other variables, of the product of the inputs. Each list of variables is in
/// storage order, the first fastest. Entries may be negative. Plan once, then run from any number of threads.
class Contraction {
public:
    Contraction(std::vector<std::vector<Var>> inputs, std::vector<Var> output) : scopes_(std::move(inputs)) {
        scopes_.push_back(std::move(output));
        for (const auto& scope : scopes_) all_ = all_ | VarSet(scope);
    }

    void run(Semiring semiring, Span<const double* const> inputs, double* out, std::size_t /*threads*/ = 0,
             const Progress& /*progress*/ = {}) const {
        std::fill_n(out, table_size(scopes_.back()), semiring == Semiring::sum ? 0 : -infinity);
        Assignment x(all_.size());
        const auto offset = [&](const std::vector<Var>& scope) {
            std::size_t at = 0;
            for (std::size_t a = scope.size(); a-- > 0;) at = at * scope[a].states + x[all_.find(scope[a].label)];
            return at;
        };
        do {
            double product = 1;
            for (std::size_t k = 0; k < inputs.size(); ++k) product *= inputs[k][offset(scopes_[k])];
            double& total = out[offset(scopes_.back())];
            total = semiring == Semiring::sum ? total + product : std::max(total, product);
        } while (next_state(all_, x.data()));
    }

private:
    std::vector<std::vector<Var>> scopes_;
    VarSet all_;
};

}  // namespace factorix
