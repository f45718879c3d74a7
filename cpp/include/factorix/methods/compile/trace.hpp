// The trace of a counting search, as an arithmetic circuit. A node is a sum of branches, and a branch is a product of
// literals' weights and of earlier nodes. The branches of a node exclude each other and cover the same variables, and
// the factors of a branch share none. So one pass up gives the count or the maximum under any weights, and one pass
// down gives every marginal, a sample or a best assignment.
// J. Huang and A. Darwiche, "DPLL with a trace: from SAT to knowledge compilation", IJCAI 2005.
#pragma once
#include <vector>

#include <factorix/methods/compile/formula.hpp>
#include <factorix/support/effort.hpp>
#include <factorix/support/random.hpp>

namespace factorix::detail {

class SearchTrace {
public:
    /// Items below 2 `num_vars` are literals; each further one is a node. The first nodes stand for the free variables.
    explicit SearchTrace(Index num_vars) : literals_(2 * num_vars) {
        for (Literal literal = 0; literal < literals_; ++literal) {
            add_branch({&literal, 1});
            if (literal % 2 == 1) close_node();
        }
    }

    Index free_variable(Index v) const { return literals_ + v; }
    Index size() const { return static_cast<Index>(node_begin_.size() - 1); }
    /// With the values and the flows of a pass.
    double bytes() const {
        return static_cast<double>(sizeof(Index) * items_.size() + 2 * sizeof(Wide) * branch_begin_.size() +
                                   2 * sizeof(Wide) * size());
    }

    void add_branch(Span<const Index> factors) {
        items_.insert(items_.end(), factors.begin(), factors.end());
        branch_begin_.push_back(items_.size());
    }
    /// Returns the item of the node whose branches were just added. The last node is the root.
    Index close_node() {
        node_begin_.push_back(branch_begin_.size() - 1);
        return literals_ + size() - 1;
    }
    void truncate(Index nodes) {
        node_begin_.resize(nodes + 1);
        branch_begin_.resize(node_begin_.back() + 1);
        items_.resize(branch_begin_.back());
    }

    /// The value of each item, the root's last, and of each branch.
    struct Values {
        std::vector<Wide> items, branches;
    };

    Values evaluate(std::vector<Wide> weights, bool maximise, Effort& effort) const {
        Values values{std::move(weights), {}};
        values.items.reserve(literals_ + size());
        values.branches.reserve(branch_begin_.size());
        for (Index node = 0; node < size(); ++node) {
            Wide total;
            for (std::size_t b = node_begin_[node]; b < node_begin_[node + 1]; ++b) {
                Wide product = 1;
                for (const Index item : factors(b)) product *= values.items[item];
                values.branches.push_back(product);
                total = maximise ? std::max(total, product) : total + product;
                effort.spend(factors(b).size());
            }
            values.items.push_back(total);
        }
        return values;
    }

    /// The probability of each literal. The root must not be 0.
    std::vector<double> marginals(const Values& values, Effort& effort) const {
        std::vector<double> flows(values.items.size());
        flows.back() = 1;
        for (Index node = size(); node-- > 0;) {
            for (std::size_t b = node_begin_[node]; b < node_begin_[node + 1] && flows[literals_ + node] > 0; ++b) {
                const double flow = flows[literals_ + node] * share(values, node, b);
                for (const Index item : factors(b)) flows[item] += flow;
                effort.spend(factors(b).size());
            }
        }
        flows.resize(literals_);
        return flows;
    }

    /// A sample; or with no `random`, the assignment of the largest branches.
    Assignment descend(const Values& values, Random* random) const {
        Assignment x(literals_ / 2);
        for (std::vector<Index> pending{literals_ + size() - 1}; !pending.empty();) {
            const Index item = pending.back();
            pending.pop_back();
            if (item < literals_) {
                x[variable_of(item)] = item % 2;
                continue;
            }
            const Index node = item - literals_;
            const std::size_t first = node_begin_[node], last = node_begin_[node + 1] - 1;  // there are one or two
            const bool takes_first = random != nullptr ? random->uniform() < share(values, node, first)
                                                       : !(values.branches[last] > values.branches[first]);
            const Span<const Index> chosen = factors(takes_first ? first : last);
            pending.insert(pending.end(), chosen.begin(), chosen.end());
        }
        return x;
    }

private:
    Span<const Index> factors(std::size_t b) const {
        return {items_.data() + branch_begin_[b], branch_begin_[b + 1] - branch_begin_[b]};
    }
    double share(const Values& values, Index node, std::size_t b) const {
        return static_cast<double>(values.branches[b] / values.items[literals_ + node]);
    }

    Index literals_;
    std::vector<Index> items_;
    std::vector<std::size_t> node_begin_{0}, branch_begin_{0};
};

}  // namespace factorix::detail
