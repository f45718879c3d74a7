// The constraints of structure learning, in a form that is quick to ask.
#pragma once
#include <algorithm>
#include <vector>

#include <factorix/learn/structure/pattern.hpp>
#include <factorix/learn/structure/scores.hpp>

namespace factorix::detail::learn {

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

}  // namespace factorix::detail::learn
