// A libFuzzer target for every reader in io/. The first byte of an input chooses the format. A model that is accepted
// must read back from its own text, or from BIF if only Python writes its format. To run it:
//
//     clang++ -std=c++17 -O1 -fsanitize=fuzzer,address,undefined -Icpp/include cpp/fuzz/readers.cpp -o fuzz
//     ./fuzz CORPUS -fork=1 -malloc_limit_mb=256
//
// Those options let it go on after a short file whose large table is within the memory limit of the machine.
#include <cstdlib>

#include <factorix/io/files.hpp>

namespace fx = factorix;

namespace {

constexpr double most_entries_written = 10'000;  // larger tables would only slow the search

template <class Read, class Write>
void read_and_write(std::string_view text, Read* read, Write* write, Read* read_again) {
    fx::Model model;
    try {
        model = read(text, "input", {});
    } catch (const fx::FormatError&) {
        return;
    } catch (const fx::TooLarge&) {
        return;
    }
    double entries = 0;
    for (fx::Index f = 0; f < model.num_factors(); ++f)
        entries += fx::detail::joint_states(model.vars_at(model.scope(f)));
    if (entries > most_entries_written || model.has_structured()) return;
    const fx::Model copy = read_again(write(model, {}), "copy", {});
    if (read == fx::read_cnf) return;  // UAI has other labels
    if (copy.vars() != model.vars() || copy.names().variables != model.names().variables ||
        copy.names().states != model.names().states || copy.numbers().size() != model.numbers().size()) {
        std::abort();
    }
}

template <class Read>
void read_beside_model(std::string_view text, Read* read) {
    static const fx::Model model = fx::read_uai("MARKOV 3 2 3 2 0");
    try {
        read(text, model, "input");
    } catch (const fx::FormatError&) {
        return;
    }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    if (size == 0) return 0;
    const std::string_view text(data + 1, size - 1);
    if (data[0] == 'f') read_and_write(text, fx::read_fg, fx::write_fg, fx::read_fg);
    if (data[0] == 'u') read_and_write(text, fx::read_uai, fx::write_uai, fx::read_uai);
    if (data[0] == 'b') read_and_write(text, fx::read_bif, fx::write_bif, fx::read_bif);
    if (data[0] == 'n') read_and_write(text, fx::read_hugin, fx::write_hugin, fx::read_hugin);
    if (data[0] == 'd') read_and_write(text, fx::read_netica, fx::write_bif, fx::read_bif);
    if (data[0] == 'g') read_and_write(text, fx::read_xdsl, fx::write_bif, fx::read_bif);
    if (data[0] == 'x') read_and_write(text, fx::read_xmlbif, fx::write_bif, fx::read_bif);
    if (data[0] == 'c') read_and_write(text, fx::read_cnf, fx::write_uai, fx::read_uai);
    if (data[0] == 'e') read_beside_model(text, fx::read_uai_evidence);
    if (data[0] == 'q') read_beside_model(text, fx::read_uai_query);
    return 0;
}
