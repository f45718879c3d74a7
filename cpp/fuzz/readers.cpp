// A libFuzzer target for every reader in io/. The first byte of an input chooses the format. A model that is accepted
// must read back from its own text. To run it:
//
//     clang++ -std=c++17 -O1 -fsanitize=fuzzer,address,undefined -Icpp/include cpp/fuzz/readers.cpp -o fuzz
//     ./fuzz CORPUS -fork=1 -malloc_limit_mb=256
//
// Those options let it go on after a short file whose large table is within the memory limit of the machine.
#include <cstdlib>

#include <factorix/io/bif.hpp>
#include <factorix/io/fg.hpp>
#include <factorix/io/hugin.hpp>
#include <factorix/io/uai.hpp>

namespace fx = factorix;

namespace {

template <class Read, class Write>
void read_and_write(std::string_view text, Read* read, Write* write) {
    fx::Model model;
    try {
        model = read(text, "input", {});
    } catch (const fx::FormatError&) {
        return;
    } catch (const fx::TooLarge&) {
        return;
    }
    if (model.numbers().size() > 10000) return;
    const fx::Model copy = read(write(model, {}), "copy", {});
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
    if (data[0] == 'f') read_and_write(text, fx::read_fg, fx::write_fg);
    if (data[0] == 'u') read_and_write(text, fx::read_uai, fx::write_uai);
    if (data[0] == 'b') read_and_write(text, fx::read_bif, fx::write_bif);
    if (data[0] == 'n') read_and_write(text, fx::read_hugin, fx::write_hugin);
    if (data[0] == 'e') read_beside_model(text, fx::read_uai_evidence);
    if (data[0] == 'q') read_beside_model(text, fx::read_uai_query);
    return 0;
}
