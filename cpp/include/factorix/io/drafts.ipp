#pragma once
#include <unordered_set>

#include <factorix/io/bif.hpp>
#include <factorix/io/drafts.hpp>
#include <factorix/io/hugin.hpp>
#include <factorix/io/mirroring.hpp>
#include <factorix/io/netica.hpp>
#include <factorix/io/xdsl.hpp>
#include <factorix/io/xmlbif.hpp>

namespace factorix::detail {

FACTORIX_API NetworkDraft bif_draft(std::string_view text, std::string_view name, const Progress& progress) {
    Scanner in(text, name, bif_syntax, progress);
    return BifReader(in).read();
}

FACTORIX_API NetworkDraft hugin_draft(std::string_view text, std::string_view name, const Progress& progress) {
    Scanner in(text, name, hugin_syntax, progress);
    return HuginReader(in).read();
}

FACTORIX_API NetworkDraft netica_draft(std::string_view text, std::string_view name, const Progress& progress) {
    Scanner in(text, name, netica_syntax, progress);
    return NeticaReader(in).read();
}

FACTORIX_API NetworkDraft xdsl_draft(std::string_view text, std::string_view name, const Progress& progress) {
    const XmlFile file(text, name, progress);
    file.require_root("smile");
    return XdslReader(file).read();
}

FACTORIX_API NetworkDraft xmlbif_draft(std::string_view text, std::string_view name, const Progress& progress) {
    const XmlFile file(text, name, progress);
    file.require_root("bif");
    return XmlbifReader(file).read();
}

FACTORIX_API std::string bif_text(const Model& model, const FileProperties& properties, const Progress& progress) {
    Writer write(progress);
    write_bif_file(write, network_to_write(model), properties);
    return std::move(write).text();
}

FACTORIX_API std::string xmlbif_text(const Model& model, const FileProperties& properties, const Progress& progress) {
    Writer write(progress);
    write_xmlbif_file(write, network_to_write(model), properties);
    return std::move(write).text();
}

FACTORIX_API std::string hugin_text(const Model& model, const FileProperties& properties, const Progress& progress) {
    Writer write(progress);
    write_hugin_file(write, network_to_write(model), properties);
    return std::move(write).text();
}

inline constexpr std::string_view how_to_fit =
    "; to fit the network to data, give the file to fit, or in Python load it with allow_incomplete=True";

/// Makes the rows that the file lacks uniform, or refuses them.
inline void complete_tables(NetworkDraft& draft, bool allow_incomplete) {
    for (const DraftNode& node : draft.nodes) {
        if (node.has_family || node.kind == NodeKind::decision) continue;
        if (!node.has_states()) draft.fail(node.declared, "the utility ", excerpt(node.name), " has no table");
        draft.note_gap(node.declared, "variable ", excerpt(node.name), " has no table");
        draft.begin_table({node.id}, node.declared);
        draft.end_table();
    }
    if (!allow_incomplete && !draft.first_gap.empty()) throw FormatError(concat(draft.first_gap, how_to_fit));
    for (DraftNode& node : draft.nodes) {
        const std::size_t width = node.states.size();
        if (!node.given_rows.empty()) node.table.resize(node.given_rows.size() * width);
        for (std::size_t r = 0; r < node.given_rows.size(); ++r) {
            if (!node.given_rows[r]) std::fill_n(&node.table[r * width], width, 1 / static_cast<double>(width));
        }
    }
}

FACTORIX_API Model build_network(NetworkDraft& draft, bool allow_incomplete) {
    complete_tables(draft, allow_incomplete);
    std::vector<Var> vars;
    Names names;
    std::vector<bool> mirrored;
    std::unordered_set<std::string_view> taken;
    std::size_t edges = 0, numbers = 0;
    for (const DraftNode& node : draft.nodes) {
        if (!taken.insert(node.name).second) draft.fail(node.declared, "two variables are named ", excerpt(node.name));
        names.variables.push_back(node.name);
        names.states.push_back(node.has_states() ? node.states : std::vector<std::string>{"utility"});
        vars.push_back({vars.size(), static_cast<State>(names.states.back().size())});
        mirrored.push_back(node.mirrored);
        edges += node.parents.size() + 1;
        numbers += node.table.size();
    }
    ModelBuilder builder{VarSet(std::move(vars))};
    builder.reserve(draft.nodes.size(), edges, numbers);
    std::vector<Index> family;
    for (Index i = 0; i < draft.nodes.size(); ++i) {
        DraftNode& node = draft.nodes[i];
        if (node.kind != NodeKind::chance) {
            const std::size_t count = names.states[i].size();
            family.assign(1, i);
            builder.add_dense(family, Buffer<double>(count, 1 / static_cast<double>(count)),
                              ModelBuilder::Fastest::last);
            continue;
        }
        family = node.parents;
        family.push_back(i);
        if (node.table_kind == TableKind::dense) {
            builder.add_dense(family, node.table, ModelBuilder::Fastest::last);
        } else {
            builder.add_factor(family, builder.add_table(node.table, node.table_kind));
        }
        Buffer<double>().swap(node.table);
    }
    try {
        return with_states_mirrored(as_network(std::move(builder).build(), std::move(names), draft.rows), mirrored);
    } catch (const InvalidNode& error) {
        draft.fail(draft.nodes[error.variable].defined, error.what());
    }
}

template <class Test>
std::vector<Index> nodes_where(const NetworkDraft& draft, const Test& test) {
    std::vector<Index> found;
    for (Index i = 0; i < draft.nodes.size(); ++i) {
        if (test(draft.nodes[i])) found.push_back(i);
    }
    return found;
}

FACTORIX_API std::vector<Index> unusual_nodes(const NetworkDraft& draft) {
    return nodes_where(draft, [](const DraftNode& node) {
        return !node.values.empty() || !node.zero_rows.empty() || !node.impossible_rows.empty() || node.slice ||
               node.kind != NodeKind::chance ||
               std::any_of(node.properties.begin(), node.properties.end(), [](auto& p) { return is_own(p.first); });
    });
}

FACTORIX_API std::vector<Index> annotated_nodes(const NetworkDraft& draft) {
    return nodes_where(draft, [](const DraftNode& node) {
        return node.deterministic || !node.impossible_rows.empty() || !node.table_properties.empty() ||
               std::any_of(node.properties.begin(), node.properties.end(), [](auto& p) { return !is_own(p.first); });
    });
}

FACTORIX_API std::string zero_row_complaint(const NetworkDraft& draft, Index i, std::size_t row,
                                            std::string_view detail) {
    return concat(draft.where(draft.nodes[i].defined), draft.row_name(i, row), " sums to 0", detail, how_to_fit);
}

FACTORIX_API Model complete_network(NetworkDraft draft) {
    for (const DraftNode& node : draft.nodes) {
        if (node.kind == NodeKind::chance) continue;
        draft.fail(node.declared, excerpt(node.name), " is a ", node.has_states() ? "decision" : "utility",
                   " node; Python reads influence diagrams");
    }
    Model network = build_network(draft, false);
    for (Index i = 0; i < draft.nodes.size(); ++i) {
        const DraftNode& node = draft.nodes[i];
        if (node.slice) draft.fail(node.declared, excerpt(node.name), " is temporal; Python reads dynamic networks");
        if (!node.zero_rows.empty()) throw FormatError(zero_row_complaint(draft, i, node.zero_rows[0], ""));
    }
    return network;
}

}  // namespace factorix::detail
