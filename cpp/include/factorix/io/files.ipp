#pragma once
#include <cerrno>
#include <fstream>
#include <random>
#include <system_error>

#include <factorix/io/dimacs.hpp>
#include <factorix/io/drafts.hpp>
#include <factorix/io/fg.hpp>
#include <factorix/io/files.hpp>
#include <factorix/io/uai.hpp>

namespace factorix {
namespace detail {

struct FileFormat {
    std::string_view suffix;
    Model (*read)(std::string_view text, std::string_view name, const Progress& progress);
    std::string (*write)(const Model& model, const Progress& progress);  // null if C++ only reads it
};

/// A path in UTF-8. On Windows `string()` would use the code page, and throw for a name outside it.
inline std::string shown(const std::filesystem::path& path) {
    const auto text = path.u8string();
    return {text.begin(), text.end()};
}

inline FileFormat format_of(const std::filesystem::path& path) {
    const FileFormat formats[] = {
        {".fg", read_fg, write_fg},        {".uai", read_uai, write_uai},     {".bif", read_bif, write_bif},
        {".net", read_hugin, write_hugin}, {".oobn", read_hugin, nullptr},    {".dne", read_netica, nullptr},
        {".dnet", read_netica, nullptr},   {".xdsl", read_xdsl, nullptr},     {".xml", read_xmlbif, nullptr},
        {".xmlbif", read_xmlbif, nullptr}, {".bifxml", read_xmlbif, nullptr}, {".cnf", read_cnf, nullptr}};
    std::vector<std::string_view> known;
    for (const FileFormat& format : formats) {
        if (is_spelt(shown(path.extension()), format.suffix)) return format;
        known.push_back(format.suffix);
    }
    throw InvalidInput(concat(shown(path), ": the name must end in one of ", listed(known), "; the Python package ",
                              "and `factorix convert` also handle .factorix and gzip"));
}

inline FileError file_error(std::string_view verb, const std::filesystem::path& path, std::error_code error) {
    return FileError(concat("cannot ", verb, " ", shown(path), ": ", error.message()));
}

inline std::error_code stream_error() { return {errno != 0 ? errno : EIO, std::generic_category()}; }

// Streams take a path as it is, and so open any name on Windows too, where `fopen` knows only the code page.
inline std::string read_file(const std::filesystem::path& path) {
    std::error_code unknown;
    if (std::filesystem::is_directory(path, unknown)) {
        throw file_error("read", path, std::make_error_code(std::errc::is_a_directory));
    }
    errno = 0;
    std::ifstream file(path, std::ios::binary);
    if (!file) throw file_error("read", path, stream_error());
    std::string text;
    std::vector<char> block(std::size_t{1} << 16);  // a pipe has no size to ask for
    while (file) {
        file.read(block.data(), static_cast<std::streamsize>(block.size()));
        text.append(block.data(), static_cast<std::size_t>(file.gcount()));
        MemoryLimit{}.require(2 * static_cast<double>(text.size()), "reading " + shown(path));
    }
    if (file.bad()) throw file_error("read", path, stream_error());
    return text;
}

/// Writes beside `path` and renames, so that the file is either whole or as it was.
inline void write_file(const std::filesystem::path& path, std::string_view text) {
    namespace fs = std::filesystem;
    std::error_code error;
    const fs::file_status before = fs::status(path, error);
    if (fs::exists(before) && !fs::is_regular_file(before)) {
        throw FileError(concat("cannot write ", shown(path), ": it is not a regular file"));
    }
    error.clear();
    const fs::path target = fs::exists(before) ? fs::canonical(path, error) : path;  // a link stays a link
    if (error) throw file_error("write", path, error);
    std::random_device random;
    const fs::path scratch = target.parent_path() / concat(".factorix-", random(), '-', random(), ".part");
    errno = 0;
    std::ofstream file(scratch, std::ios::binary);
    file.write(text.data(), static_cast<std::streamsize>(text.size()));
    file.close();
    if (!file) error = stream_error();
    if (!error && fs::exists(before)) fs::permissions(scratch, before.permissions(), error);
    if (!error) fs::rename(scratch, target, error);
    if (!error) return;
    std::error_code ignored;
    fs::remove(scratch, ignored);
    throw file_error("write", path, error);
}

}  // namespace detail

FACTORIX_API Model read_fg(std::string_view text, std::string_view name, const Progress& progress) {
    return detail::FgReader(text, name, progress).read();
}

FACTORIX_API Model read_uai(std::string_view text, std::string_view name, const Progress& progress) {
    return detail::uai_model(text, name, progress);
}

FACTORIX_API Model read_cnf(std::string_view text, std::string_view name, const Progress& progress) {
    return detail::DimacsReader(text, name, progress).read();
}

FACTORIX_API Model read_bif(std::string_view text, std::string_view name, const Progress& progress) {
    return detail::complete_network(detail::bif_draft(text, name, progress));
}

FACTORIX_API Model read_hugin(std::string_view text, std::string_view name, const Progress& progress) {
    return detail::complete_network(detail::hugin_draft(text, name, progress));
}

FACTORIX_API Model read_netica(std::string_view text, std::string_view name, const Progress& progress) {
    return detail::complete_network(detail::netica_draft(text, name, progress));
}

FACTORIX_API Model read_xdsl(std::string_view text, std::string_view name, const Progress& progress) {
    return detail::complete_network(detail::xdsl_draft(text, name, progress));
}

FACTORIX_API Model read_xmlbif(std::string_view text, std::string_view name, const Progress& progress) {
    return detail::complete_network(detail::xmlbif_draft(text, name, progress));
}

FACTORIX_API std::string write_fg(const Model& model, const Progress& progress) {
    return detail::fg_text(model, progress);
}

FACTORIX_API std::string write_uai(const Model& model, const Progress& progress) {
    return detail::uai_text(model, progress);
}

FACTORIX_API std::string write_bif(const Model& model, const Progress& progress) {
    return detail::bif_text(model, {}, progress);
}

FACTORIX_API std::string write_hugin(const Model& model, const Progress& progress) {
    return detail::hugin_text(model, {}, progress);
}

FACTORIX_API std::vector<Evidence> read_uai_evidence(std::string_view text, const Topology& model,
                                                     std::string_view name) {
    return detail::uai_evidence(text, model, name);
}

FACTORIX_API std::vector<Var> read_uai_query(std::string_view text, const Topology& model, std::string_view name) {
    return detail::uai_query(text, model, name);
}

FACTORIX_API std::string write_uai_evidence(const Evidence& evidence, const Topology& model) {
    return detail::uai_evidence_text(evidence, model);
}

FACTORIX_API FactorGraph load(const std::filesystem::path& path, const Progress& progress) {
    const detail::FileFormat format = detail::format_of(path);
    return format.read(detail::read_file(path), detail::shown(path), progress);
}

FACTORIX_API void save(const FactorGraph& graph, const std::filesystem::path& path, const Progress& progress) {
    const detail::FileFormat format = detail::format_of(path);
    if (format.write == nullptr) {
        throw InvalidInput(
            detail::concat(detail::shown(path), ": C++ writes only .fg, .uai, .bif and .net; the ",
                           "Python package and `factorix convert` also write the other network formats"));
    }
    detail::write_file(path, format.write(graph.snapshot(), progress));
}

FACTORIX_API std::vector<Evidence> load_evidence(const std::filesystem::path& path, const Topology& model) {
    return read_uai_evidence(detail::read_file(path), model, detail::shown(path));
}

FACTORIX_API std::vector<Var> load_query(const std::filesystem::path& path, const Topology& model) {
    return read_uai_query(detail::read_file(path), model, detail::shown(path));
}

}  // namespace factorix
