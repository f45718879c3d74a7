// The options of structure learning, and the constraints among them in a form that is quick to ask.
#pragma once
#include <algorithm>
#include <optional>
#include <vector>

#include <factorix/infer/solver.hpp>
#include <factorix/learn/structure/pattern.hpp>
#include <factorix/learn/structure/scores.hpp>

namespace factorix {

struct StructureOptions : CommonOptions {
    /// `tabu` is hill climbing with tabu and restarts; `hill_climbing` has neither unless they are asked for.
    enum class Method : std::uint8_t { tabu, hill_climbing, chow_liu, tan, pc };
    enum class Test : std::uint8_t { g2, chi2 };

    Method method = Method::tabu;
    Score score = Score::bic;
    double equivalent_sample_size = 1;
    std::optional<std::size_t> max_parents, tabu, restarts, max_condition;
    Test test = Test::g2;
    double alpha = 0.01;
    std::size_t rounds = 10;

    std::vector<Arc> required, forbidden;
    /// The class, for `tan`.
    std::optional<Index> target;
    /// Where a tree starts, if the constraints allow.
    std::optional<Index> root;

    template <class Visit>
    void fields(Visit&& visit) {
        CommonOptions::fields(visit);
        visit("method", method, one_of({"tabu", "hill-climbing", "chow-liu", "tan", "pc"}), "How to search.");
        visit("score", score, one_of({"bic", "aic", "bdeu", "k2", "likelihood"}), "What a search maximises.");
        visit("equivalent_sample_size", equivalent_sample_size, between(1e-12, 1e12), "The weight of BDeu's prior.");
        visit("max_parents", max_parents, at_least(0), "Most parents of any variable.");
        visit("tabu", tabu, at_least(0), "Moves without a gain that a search makes before it gives up.");
        visit("restarts", restarts, at_least(0), "How often to disturb the best graph and climb again.");
        visit("test", test, one_of({"g2", "chi2"}), "PC's test of independence.");
        visit("alpha", alpha, Rule{0, 1, true, true}, "PC keeps an edge if every p-value is below this.");
        visit("max_condition", max_condition, at_least(0), "Most variables that a test of PC conditions on.");
        visit("rounds", rounds, at_least(1), "Most rounds of structural EM, where cells are missing.");
    }
};

namespace detail::learn {

class ArcConstraints {
public:
    ArcConstraints(const Topology& variables, const StructureOptions& options)
        : size_(variables.num_vars()),
          max_parents_(options.max_parents.value_or(size_)),
          required_(size_),
          forbidden_(size_ * size_) {
        const auto spelt = [&](Arc arc) {
            if (arc.first >= size_ || arc.second >= size_)
                throw UnknownName("an arc has a variable that does not exist");
            return variables.name(arc.first) + " -> " + variables.name(arc.second);
        };
        for (const Arc& arc : options.forbidden) {
            spelt(arc);
            forbidden_[arc.second * size_ + arc.first] = true;
        }
        Pattern arcs(size_);
        for (const auto& [parent, child] : options.required) {
            const std::string name = "the required arc " + spelt({parent, child});
            if (is_required(parent, child)) continue;
            arcs.join(parent, child);
            if (parent == child || !arcs.can_direct(parent, child)) throw InvalidInput(name + " closes a cycle");
            if (!allows(parent, child)) throw InvalidInput(name + " is also forbidden");
            if (required_[child].size() == max_parents_) throw InvalidInput(name + " is one more than max_parents");
            arcs.direct(parent, child);
            required_[child].insert(std::upper_bound(required_[child].begin(), required_[child].end(), parent), parent);
        }
    }

    std::size_t max_parents() const { return max_parents_; }
    const Parents& required() const { return required_; }
    bool is_required(Index parent, Index child) const {
        return std::binary_search(required_[child].begin(), required_[child].end(), parent);
    }
    bool allows(Index parent, Index child) const {
        return parent != child && !forbidden_[child * size_ + parent] && !is_required(child, parent);
    }

private:
    std::size_t size_, max_parents_;
    Parents required_;
    std::vector<bool> forbidden_;
};

}  // namespace detail::learn
}  // namespace factorix
