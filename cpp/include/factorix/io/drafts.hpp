// The network formats as Python uses them: read into a draft, and written with properties beside the tables.
#pragma once
#include <string>

#include <factorix/io/network_draft.hpp>
#include <factorix/support/linkage.hpp>

namespace factorix::detail {

// `text` is that of the file `name`, and must outlive the draft.
FACTORIX_API NetworkDraft bif_draft(std::string_view text, std::string_view name, const Progress& progress);
FACTORIX_API NetworkDraft hugin_draft(std::string_view text, std::string_view name, const Progress& progress);
FACTORIX_API NetworkDraft netica_draft(std::string_view text, std::string_view name, const Progress& progress);
FACTORIX_API NetworkDraft xdsl_draft(std::string_view text, std::string_view name, const Progress& progress);
FACTORIX_API NetworkDraft xmlbif_draft(std::string_view text, std::string_view name, const Progress& progress);

FACTORIX_API std::string bif_text(const Model& model, const FileProperties& properties, const Progress& progress);
FACTORIX_API std::string xmlbif_text(const Model& model, const FileProperties& properties, const Progress& progress);
/// The network's property "class" makes the file a class of that name.
FACTORIX_API std::string hugin_text(const Model& model, const FileProperties& properties, const Progress& progress);

/// The network, with variables labelled from 0 in the order of the draft. Rows of zeros are made uniform, and so are
/// rows that the file lacks if `allow_incomplete` is set. The draft keeps everything but its probabilities.
/// A decision becomes a uniform root and a utility a root of one state; their parents and numbers stay in the draft.
FACTORIX_API Model build_network(NetworkDraft& draft, bool allow_incomplete);

/// The nodes of which the built network does not tell all that bears on answers.
FACTORIX_API std::vector<Index> unusual_nodes(const NetworkDraft& draft);
/// The nodes of which the file says more than their tables do.
FACTORIX_API std::vector<Index> annotated_nodes(const NetworkDraft& draft);

/// Words for a row of zeros, for a caller that cannot show that its parents' states never occur.
FACTORIX_API std::string zero_row_complaint(const NetworkDraft& draft, Index i, std::size_t row,
                                            std::string_view detail);

/// The network of a file that gives every row and is not dynamic.
FACTORIX_API Model complete_network(NetworkDraft draft);

}  // namespace factorix::detail

#ifndef FACTORIX_COMPILED
#include <factorix/io/drafts.ipp>
#endif
