// GeNIe's XDSL. Tables have the child fastest and the first parent slowest.
// Nodes on a temporal plate are defined for slice 0 in <nodes>, and perhaps for the later slices in <dynamic>.
#pragma once
#include <string>
#include <vector>

#include <factorix/io/network_draft.hpp>
#include <factorix/io/xml.hpp>

namespace factorix::detail {

class XdslReader {
public:
    explicit XdslReader(const XmlFile& file) : file_(file), draft_(file.scanner()), by_agrum_(is_by_agrum()) {}

    NetworkDraft read() && {
        if (const Element* list = file_.optional(file_.root(), "properties")) read_own(*list, draft_.properties);
        for (const Element& element : file_.one(file_.root(), "nodes").children()) declare(element);
        for (Index i = 0; i < elements_.size(); ++i) define(*elements_[i], family_of(i));
        read_later_slices();
        return std::move(draft_);
    }

private:
    using Element = XmlFile::Element;

    /// pyAgrum names itself, and lists parents in the reverse of the order that its tables have.
    bool is_by_agrum() const {
        const Element* extensions = file_.optional(file_.root(), "extensions");
        const Element* genie = extensions != nullptr ? file_.optional(*extensions, "genie") : nullptr;
        return genie != nullptr && lower_case(file_.attribute(*genie, "app")).find("agrum") != std::string::npos;
    }

    std::vector<std::string> words(const Element* element) const {
        static constexpr Syntax syntax{"", "", '\0'};
        std::vector<std::string> found;
        if (element == nullptr) return found;
        const std::string text = file_.text(*element);
        for (Scanner list(text, {}, syntax); !list.at_end();) found.emplace_back(list.word());
        return found;
    }

    const std::vector<double>& numbers(const Element& element, Number kind) {
        file_.read_numbers(element, kind, numbers_);
        return numbers_;
    }

    NodeKind kind_of(const Element& element) const {
        if (element.is("cpt") || element.is("deterministic") || element.is("noisymax")) return NodeKind::chance;
        if (element.is("decision")) return NodeKind::decision;
        if (element.is("utility")) return NodeKind::utility;
        if (element.is("mau") || element.is("maux")) return NodeKind::combined_utility;
        file_.fail(element, excerpt(file_.attribute(element, "id")), " is a node of the kind ", XmlFile::shown(element),
                   "; ", only_discrete_tables);
    }

    void read_own(const Element& parent, Properties& properties) const {
        for (const Element& part : parent.children()) {
            if (!part.is("property") || !is_own(file_.attribute(part, "id"))) continue;
            properties.emplace_back(file_.attribute(part, "id"), file_.text(part));
        }
    }

    void declare(const Element& element) {
        DraftNode node(file_.attribute(element, "id"), element.place, kind_of(element));
        for (const Element& part : element.children()) {
            if (part.is("state")) node.states.push_back(file_.attribute(part, "id"));
            if (part.is("expression")) node.table_properties.emplace_back("expression", file_.text(part));
        }
        read_own(element, node.properties);
        node.mirrored = find_property(node.properties, "factorix_mirrored") != nullptr;
        if (const Element* intervals = file_.optional(element, "intervals")) {
            node.values = numbers(*intervals, Number::bound);
            if (node.states.empty() && !node.values.empty()) node.states.resize(node.values.size() - 1);
            draft_.require_values(node, true);
        }
        if (has_blank(node.states)) {
            const std::vector<std::string> given = node.states;
            name_states_by_value(node);
            for (std::size_t s = 0; s < given.size() && node.values.empty(); ++s) {
                if (!given[s].empty()) node.states[s] = given[s];
            }
        }
        const std::string timing = file_.attribute(element, "dynamic");
        if (timing == "plate") {
            node.slice = 0;
        } else if (!timing.empty() && node.has_states()) {
            file_.fail(element, excerpt(node.id), " is a temporal node of the type ", excerpt(timing), unroll_first);
        }
        if (!timing.empty()) node.properties.emplace_back("dynamic", timing);
        draft_.add(std::move(node));
        elements_.push_back(&element);
    }

    std::vector<std::string> family_of(Index i) const {
        std::vector<std::string> family = words(file_.optional(*elements_[i], "parents"));
        if (by_agrum_) std::reverse(family.begin(), family.end());
        family.insert(family.begin(), draft_.nodes[i].id);
        return family;
    }

    void define(const Element& element, const std::vector<std::string>& family) {
        if (element.is("noisymax")) return define_noisy_max(element, family);
        if (kind_of(element) == NodeKind::combined_utility) {
            draft_.set_family(family, element.place);
            if (const Element* weights = file_.optional(element, "weights")) {
                numbers(*weights, Number::utility);
                draft_.open().table.assign(numbers_.begin(), numbers_.end());
            }
            return;
        }
        draft_.begin_table(family, element.place);
        if (element.is("deterministic")) {
            const Element& list = file_.one(element, "resultingstates");
            const std::vector<std::string> results = words(&list);
            const Index i = draft_.find(family[0], element.place);
            const auto result = [&](std::size_t r) { return draft_.find_state(i, results[r], list.place); };
            draft_.set_function(results.size(), result, list.place);
        } else if (const Element* list = file_.optional(element, element.is("cpt") ? "probabilities" : "utilities")) {
            if (!numbers(*list, draft_.open().entry()).empty())
                draft_.set_all(numbers_, NetworkDraft::Order::rows, list->place);
        }
        draft_.end_table();
    }

    /// For each distribution of a noisy-MAX node but the leak's, its row in our order: by parent, then by state.
    std::vector<std::size_t> rows_by_strength(const Element& element) {
        const Element* strengths = file_.optional(element, "strengths");
        const bool listed = strengths != nullptr && !numbers(*strengths, Number::weight).empty();
        const auto refuse = [&] {
            file_.fail(*strengths, "the strengths of ", excerpt(draft_.open().id),
                       " must list each state of each parent once");
        };
        std::vector<std::size_t> rows;
        for (const Index parent : draft_.open().parents) {
            const std::size_t first = rows.size(), count = draft_.states(parent);
            if (listed && first + count > numbers_.size()) refuse();
            std::vector<bool> seen(count, false);
            for (std::size_t k = 0; k < count; ++k) {
                const double state = listed ? numbers_[first + k] : static_cast<double>(k);
                if (state >= static_cast<double>(count) || state != std::floor(state)) refuse();
                if (seen[static_cast<std::size_t>(state)]) refuse();
                seen[static_cast<std::size_t>(state)] = true;
                rows.push_back(first + static_cast<std::size_t>(state));
            }
        }
        if (listed && rows.size() != numbers_.size()) refuse();
        return rows;
    }

    /// The leak and each parent propose a state, and the earliest-listed proposal wins. The leak's numbers come last.
    void define_noisy_max(const Element& element, const std::vector<std::string>& family) {
        draft_.set_family(family, element.place);
        DraftNode& node = draft_.open();
        const std::vector<std::size_t> rows = rows_by_strength(element);
        const Element& list = file_.one(element, "parameters");
        const std::size_t width = draft_.width(), needed = (rows.size() + 1) * width;
        if (numbers(list, Number::probability).size() != needed) {
            file_.fail(list, excerpt(node.id), " needs ", needed, " parameters, but has ", numbers_.size());
        }
        node.table_kind = TableKind::noisy_min;
        node.table.resize(needed);
        for (std::size_t k = 0; k <= rows.size(); ++k) {
            const double* from = &numbers_[k * width];
            const double sum = std::accumulate(from, from + width, 0.0);
            if (!sums_to_one(sum, width)) {
                file_.fail(list, "distribution ", k, " of the parameters of ", excerpt(node.id), " sums to ", sum,
                           ", not 1");
            }
            constexpr double rounding = 1e-14;  // left alone, so that saving and loading changes no digit
            const double scale = std::abs(sum - 1) > rounding ? sum : 1;
            std::transform(from, from + width, &node.table[k < rows.size() ? (rows[k] + 1) * width : 0],
                           [&](double p) { return p / scale; });
        }
    }

    static std::string later(const std::string& id) { return id + " (order 1)"; }

    /// The entry of <dynamic> for each node, or null.
    std::vector<const Element*> later_definitions() const {
        std::vector<const Element*> found(elements_.size(), nullptr);
        const Element* dynamic = file_.optional(file_.root(), "dynamic");
        if (dynamic == nullptr) return found;
        for (const Element& element : dynamic->children()) {
            const std::string id = file_.attribute(element, "id"), order = file_.attribute(element, "order");
            const Index i = draft_.find(id, element.place);
            if (order != "1") file_.fail(element, excerpt(id), " has an arc of order ", excerpt(order), unroll_first);
            if (!draft_.nodes[i].slice)
                file_.fail(element, excerpt(id), " has a temporal arc, but is not on the plate");
            if (kind_of(element) != draft_.nodes[i].kind) file_.fail(element, excerpt(id), " changes its kind in time");
            if (std::exchange(found[i], &element) != nullptr)
                file_.fail(element, excerpt(id), " has a second table of order 1");
        }
        return found;
    }

    /// An entry of <dynamic> lists only the parents in the slice before, but its numbers cover the others first.
    void read_later_slices() {
        const std::vector<const Element*> definitions = later_definitions();
        for (Index i = 0; i < elements_.size(); ++i) {
            const DraftNode& first = draft_.nodes[i];
            for (const Index parent : first.parents) {
                if (first.slice || !first.has_states() || !draft_.nodes[parent].slice) continue;
                file_.fail(*elements_[i], excerpt(first.id), " is not on the plate, but has a parent that is");
            }
            if (!first.slice) continue;
            DraftNode copy(later(first.id), first.declared, first.kind);
            copy.states = first.states;
            copy.mirrored = first.mirrored;
            copy.slice = 1;
            copy.first_copy = i;
            copy.repeats_definition = definitions[i] == nullptr;
            draft_.add(std::move(copy));
        }
        for (Index i = 0; i < elements_.size(); ++i) {
            if (!draft_.nodes[i].slice) continue;
            std::vector<std::string> family = family_of(i);
            for (std::string& id : family) {
                if (draft_.nodes[draft_.find(id, elements_[i]->place)].slice) id = later(id);
            }
            const Element& element = definitions[i] != nullptr ? *definitions[i] : *elements_[i];
            for (std::string& id : words(definitions[i] != nullptr ? file_.optional(element, "parents") : nullptr)) {
                if (!draft_.nodes[draft_.find(id, element.place)].slice) {
                    file_.fail(element, excerpt(id), " starts a temporal arc, but is not on the plate");
                }
                family.push_back(std::move(id));
            }
            define(element, family);
        }
    }

    static constexpr std::string_view unroll_first = ", which is not supported; unroll the network in GeNIe first";

    const XmlFile& file_;
    NetworkDraft draft_;
    bool by_agrum_;
    std::vector<const Element*> elements_;  // of each node in <nodes>
    std::vector<double> numbers_;
};

}  // namespace factorix::detail
