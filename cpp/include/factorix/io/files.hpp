// Models and evidence to and from files and text. The suffix of a path gives its format.
#pragma once
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <factorix/model/evidence.hpp>
#include <factorix/model/factor_graph.hpp>
#include <factorix/support/linkage.hpp>
#include <factorix/support/progress.hpp>

namespace factorix {

/// Throws `FileError` if the file cannot be read, and `FormatError`, with the line and the cause, if it is broken.
FACTORIX_API FactorGraph load(const std::filesystem::path& path, const Progress& progress = {});

/// Never leaves a half-written file. Throws `InvalidInput` if the format cannot hold the model.
FACTORIX_API void save(const FactorGraph& graph, const std::filesystem::path& path, const Progress& progress = {});

/// The cases of a UAI .evid file, of which there is at least one.
FACTORIX_API std::vector<Evidence> load_evidence(const std::filesystem::path& path, const Topology& model);

/// The variables of a UAI .query file.
FACTORIX_API std::vector<Var> load_query(const std::filesystem::path& path, const Topology& model);

// Readers of text in memory. Errors start with `name` and the line. The tables of .fg and UAI are taken as they stand,
// and a DIMACS formula gives its clauses. The other formats give a Bayesian network, whose variables are labelled in
// the order of their declaration.
FACTORIX_API Model read_fg(std::string_view text, std::string_view name = "<text>", const Progress& progress = {});
FACTORIX_API Model read_uai(std::string_view text, std::string_view name = "<text>", const Progress& progress = {});
FACTORIX_API Model read_cnf(std::string_view text, std::string_view name = "<text>", const Progress& progress = {});
FACTORIX_API Model read_bif(std::string_view text, std::string_view name = "<text>", const Progress& progress = {});
FACTORIX_API Model read_hugin(std::string_view text, std::string_view name = "<text>", const Progress& progress = {});
FACTORIX_API Model read_netica(std::string_view text, std::string_view name = "<text>", const Progress& progress = {});
FACTORIX_API Model read_xdsl(std::string_view text, std::string_view name = "<text>", const Progress& progress = {});
FACTORIX_API Model read_xmlbif(std::string_view text, std::string_view name = "<text>", const Progress& progress = {});

/// Keeps labels but no names. A variable in no factor gets a table of ones.
FACTORIX_API std::string write_fg(const Model& model, const Progress& progress = {});
/// BAYES for a network, else MARKOV. Variables are numbered by label order, without names.
FACTORIX_API std::string write_uai(const Model& model, const Progress& progress = {});
/// These two throw `InvalidInput` unless the model is a Bayesian network.
FACTORIX_API std::string write_bif(const Model& model, const Progress& progress = {});
FACTORIX_API std::string write_hugin(const Model& model, const Progress& progress = {});

FACTORIX_API std::vector<Evidence> read_uai_evidence(std::string_view text, const Topology& model,
                                                     std::string_view name = "<text>");
FACTORIX_API std::vector<Var> read_uai_query(std::string_view text, const Topology& model,
                                             std::string_view name = "<text>");
/// The text of a .evid file with one case. The format has no place for likelihoods.
FACTORIX_API std::string write_uai_evidence(const Evidence& evidence, const Topology& model);

}  // namespace factorix

#ifndef FACTORIX_COMPILED
#include <factorix/io/files.ipp>
#endif
