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
        const auto add = [&](Parents& parents, Arc arc, const char* kind) {
            const std::string name = kind + spelt(arc);
            const auto [parent, child] = arc;
            if (arcs.directed(parent, child)) return;
            arcs.join(parent, child);
            if (parent == child || !arcs.can_direct(parent, child)) throw InvalidInput(name + " closes a cycle");
            if (!allows(parent, child)) throw InvalidInput(name + " is also forbidden");
            if (parents[child].size() == max_parents_) throw InvalidInput(name + " is one more than max_parents");
            arcs.direct(parent, child);
            parents[child].insert(std::upper_bound(parents[child].begin(), parents[child].end(), parent), parent);
        };
        for (const Arc& arc : options.required) add(required_, arc, "the required arc ");
        start_ = required_;
        for (const Arc& arc : options.start) add(start_, arc, "the starting arc ");
    }

    std::size_t max_parents() const { return max_parents_; }
    const Parents& required() const { return required_; }
    /// The required arcs, and those that a search starts from.
    const Parents& start() const { return start_; }
    bool is_required(Index parent, Index child) const {
        return std::binary_search(required_[child].begin(), required_[child].end(), parent);
    }
    bool allows(Index parent, Index child) const {
        return parent != child && !forbidden_[child * size_ + parent] && !is_required(child, parent);
    }

private:
    std::size_t size_, max_parents_;
    Parents required_, start_;
    std::vector<bool> forbidden_;
};

}  // namespace factorix::detail::learn
