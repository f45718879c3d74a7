#include <filesystem>
#include <random>

#include <factorix/io/files.hpp>

#include "check.hpp"

namespace fx = factorix;
namespace fs = std::filesystem;

namespace {

constexpr std::string_view network_text = R"(network "n" { property "a;b"; }
variable A { type discrete [ 2 ] { "a \"0\"", a1 }; }  /* B depends on A */
variable B { type discrete [ 3 ] { b0, b1, b2 }; }
probability ( A ) { table 0.25, 0.75; }
probability ( B | A ) { (a1) 0.5, 0.3, 2e-1; default 0.1, 0.2, 0.7; })";

/// Reads every prefix of `text` from a buffer of just that size, so that the sanitizer sees a step past its end.
template <class Read>
std::size_t refused_prefixes(std::string_view text, Read* read) {
    std::size_t refused = 0;
    for (std::size_t length = 0; length < text.size(); ++length) {
        const std::vector<char> prefix(text.begin(), text.begin() + length);
        refused += check::throws<fx::FormatError>([&] { read({prefix.data(), length}, "prefix", {}); }) ? 1 : 0;
    }
    return refused;
}

}  // namespace

TEST(a_model_comes_back_from_a_file_of_each_format) {
    const fs::path folder = fs::temp_directory_path() / ("factorix-" + std::to_string(std::random_device{}()));
    fs::create_directory(folder);
    const fx::FactorGraph model = fx::read_bif(network_text);
    for (const char* name : {"m.fg", "m.uai", "m.bif", "m.NET", "m.bif"}) {
        fx::save(model, folder / name);
        CHECK(check::near(fx::load(folder / name).log_score({1, 2}), std::log(0.75 * 0.2)));
    }
    CHECK(fx::load(folder / "m.NET").state(model["A"], "a \"0\"") == 0);
    CHECK(std::distance(fs::directory_iterator(folder), {}) == 4);
    CHECK(check::throws<fx::FileError>([&] { fx::load(folder / "absent.fg"); }));
    CHECK(check::throws<fx::FileError>([&] { fx::save(model, folder / "absent" / "m.fg"); }));
    CHECK(check::throws<fx::InvalidInput>([&] { fx::save(model, folder / "m.txt"); }));
    fs::remove_all(folder);
}

TEST(a_path_may_have_letters_of_any_script) {
    const fs::path folder = fs::temp_directory_path() / ("factorix-" + std::to_string(std::random_device{}()));
    fs::create_directory(folder);
    const fs::path path = folder / fs::path(u"mod\u00e8le \u6cb9.bif");
    for (int time = 0; time < 2; ++time) fx::save(fx::read_bif(network_text), path);
    CHECK(fs::exists(path) && fx::load(path).num_vars() == 2);
    CHECK(check::throws<fx::FileError>([&] { fx::load(folder / fs::path(u"\u6cb9.fg")); }));
    fs::remove_all(folder);
}

TEST(netica_and_xml_are_read_whole_or_not_at_all) {
    const std::string_view dne = "bnet n { node A { levels = (1, 2); probs = (0.25, 0.75); title = \"a\"; }; }";
    const std::string_view xdsl =
        "<smile><nodes><cpt id='A'><state id='&#97;'/><!-- b --><state id='b'/>"
        "<probabilities>0.25 0.75</probabilities></cpt></nodes></smile>";
    const std::string_view xmlbif =
        "<!DOCTYPE BIF [<!ELEMENT A 'a'>]><BIF><NETWORK><VARIABLE><NAME>A</NAME>"
        "<OUTCOME>a</OUTCOME><OUTCOME><![CDATA[b]]></OUTCOME></VARIABLE><DEFINITION>"
        "<FOR>A</FOR><TABLE>0.25 0.75</TABLE></DEFINITION></NETWORK></BIF>";
    for (const auto& [text, read] :
         {std::pair(dne, &fx::read_netica), std::pair(xdsl, &fx::read_xdsl), std::pair(xmlbif, &fx::read_xmlbif)}) {
        CHECK(read(text, "whole", {}).table(0)[1] == 0.75);
        CHECK(refused_prefixes(text, read) == text.size());
    }
}

TEST(a_file_that_is_cut_short_is_refused) {
    const fx::Model model = fx::read_bif(network_text);
    const std::string fg = fx::write_fg(model), uai = fx::write_uai(model), net = fx::write_hugin(model);
    // All but the cuts inside the last number, or right after a header, which leave a well-formed file.
    CHECK(refused_prefixes(fg, fx::read_fg) == fg.size() - 3);
    CHECK(refused_prefixes(uai, fx::read_uai) == uai.size() - 3);
    CHECK(refused_prefixes(net, fx::read_hugin) == net.size() - 4);
    CHECK(refused_prefixes(network_text, fx::read_bif) == network_text.size() - 9);
}
