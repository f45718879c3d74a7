// Loading and saving models by path. The suffix gives the format: .fg, .uai, .bif or .net.
#pragma once
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <system_error>
#include <vector>

#include <factorix/io/bif.hpp>
#include <factorix/io/fg.hpp>
#include <factorix/io/hugin.hpp>
#include <factorix/io/uai.hpp>
#include <factorix/model/factor_graph.hpp>

namespace factorix {
namespace detail {

struct FileFormat {
    std::string_view suffix;
    Model (*read)(std::string_view text, std::string_view name, const Progress& progress);
    std::string (*write)(const Model& model, const Progress& progress);
};

inline FileFormat format_of(const std::filesystem::path& path) {
    const FileFormat formats[] = {{".fg", read_fg, write_fg},
                                  {".uai", read_uai, write_uai},
                                  {".bif", read_bif, write_bif},
                                  {".net", read_hugin, write_hugin}};
    for (const FileFormat& format : formats) {
        if (format.suffix == lower_case(path.extension().string())) return format;
    }
    throw InvalidInput(concat(path.string(), ": the name must end in .fg, .uai, .bif or .net; the Python package ",
                              "and `factorix convert` also handle XML formats and gzip"));
}

struct CloseFile {
    void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

inline FileError file_error(std::string_view verb, const std::filesystem::path& path, int code) {
    return FileError(concat("cannot ", verb, " ", path.string(), ": ", std::generic_category().message(code)));
}

inline std::string read_file(const std::filesystem::path& path) {
    const File file(std::fopen(path.string().c_str(), "rb"));
    if (!file) throw file_error("read", path, errno);
    std::string text;
    std::vector<char> block(std::size_t{1} << 16);
    while (std::feof(file.get()) == 0) {
        text.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
        if (std::ferror(file.get()) != 0) throw file_error("read", path, errno);
        MemoryLimit{}.require(2 * static_cast<double>(text.size()), "reading " + path.string());
    }
    return text;
}

/// Writes beside `path` and renames, so that the file is either whole or as it was.
inline void write_file(const std::filesystem::path& path, std::string_view text) {
    namespace fs = std::filesystem;
    std::error_code error;
    const fs::file_status before = fs::status(path, error);
    if (fs::exists(before) && !fs::is_regular_file(before)) {
        throw FileError(concat("cannot write ", path.string(), ": it is not a regular file"));
    }
    const fs::path target = fs::exists(before) ? fs::canonical(path, error) : path;  // a link stays a link
    fs::path scratch;
    File file;
    for (int attempt = 0; !file; ++attempt) {
        scratch = concat(target.string(), ".", attempt, ".part");
        file.reset(std::fopen(scratch.string().c_str(), "wbx"));
        if (!file && errno != EEXIST) throw file_error("write", path, errno);
    }
    error.clear();
    if (std::fwrite(text.data(), 1, text.size(), file.get()) != text.size() || std::fclose(file.release()) != 0) {
        error.assign(errno, std::generic_category());
    }
    file.reset();
    if (!error && fs::exists(before)) fs::permissions(scratch, before.permissions(), error);
    if (!error) fs::rename(scratch, target, error);
    if (!error) return;
    std::remove(scratch.string().c_str());
    throw file_error("write", path, error.default_error_condition().value());
}

}  // namespace detail

/// Throws `FileError` if the file cannot be read, and `FormatError`, with the line and the cause, if it is broken.
inline FactorGraph load(const std::filesystem::path& path, const Progress& progress = {}) {
    const detail::FileFormat format = detail::format_of(path);
    return format.read(detail::read_file(path), path.string(), progress);
}

/// Never leaves a half-written file. Throws `InvalidInput` if the format cannot hold the model.
inline void save(const FactorGraph& graph, const std::filesystem::path& path, const Progress& progress = {}) {
    detail::write_file(path, detail::format_of(path).write(graph.snapshot(), progress));
}

/// The cases of a UAI .evid file, of which there is at least one.
inline std::vector<Evidence> load_evidence(const std::filesystem::path& path, const Topology& model) {
    return read_uai_evidence(detail::read_file(path), model, path.string());
}

/// The variables of a UAI .query file.
inline std::vector<Var> load_query(const std::filesystem::path& path, const Topology& model) {
    return read_uai_query(detail::read_file(path), model, path.string());
}

}  // namespace factorix
