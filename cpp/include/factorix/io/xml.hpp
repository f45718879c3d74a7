// As much of XML as model files use, read into one flat list of elements that point into the text. A general parser
// spends as long on a small file as all of our loading may take. No DTD is used, and no entity is ever fetched or
// expanded but XML's own. Names are matched in any case and without their namespace.
#pragma once
#include <string>
#include <vector>

#include <factorix/io/scanner.hpp>

namespace factorix::detail {

inline void append_utf8(std::string& out, std::uint32_t code) {
    const int more = code < 0x80 ? 0 : (code < 0x800 ? 1 : (code < 0x10000 ? 2 : 3));
    constexpr std::uint32_t leads[] = {0, 0xC0, 0xE0, 0xF0};
    out += static_cast<char>(leads[more] | code >> (6 * more));
    for (int k = more; k-- > 0;) out += static_cast<char>(0x80 | ((code >> (6 * k)) & 0x3F));
}

class XmlFile {
public:
    /// GeNIe's submodels, the only part of any format that nests, need far fewer.
    static constexpr std::size_t deepest = 100;

    struct Element {
        std::string_view tag;
        std::size_t place = 0, content = 0, content_end = 0, end = 0;  // offsets into the text
        std::size_t first_attribute = 0, attributes_end = 0, descendants = 0;

        bool is(std::string_view lower) const { return is_spelt(tag, lower); }

        struct Children {
            const Element* at;
            const Element& operator*() const { return *at; }
            void operator++() { at += at->descendants + 1; }
            bool operator!=(const Children& other) const { return at != other.at; }
        };
        struct Range {
            const Element* parent;
            Children begin() const { return {parent + 1}; }
            Children end() const { return {parent + parent->descendants + 1}; }
        };
        Range children() const { return {this}; }
    };
    /// A name, and its value with the references still in it.
    using Attribute = std::pair<std::string_view, std::string_view>;

    XmlFile(std::string_view text, std::string_view name, Progress progress)
        : in_(text, name, plain_syntax, std::move(progress)), text_(in_.text()) {
        std::vector<std::size_t> open;
        for (std::size_t at = 0; at < text_.size();) {
            const std::size_t mark = std::min(text_.find('<', at), text_.size());
            const std::string_view between = text_.substr(at, mark - at);
            if (open.empty() && between.find_first_not_of(" \t\r\n\x1A") != between.npos) {
                broken(at + between.find_first_not_of(" \t\r\n"), "there is text outside the outermost element");
            }
            check_references(between);
            in_.seek(mark);
            in_.next();  // hears Ctrl-C
            at = mark == text_.size() ? mark : read_markup(mark, open);
        }
        if (elements_.empty()) broken(0, "there is no element");
        if (!open.empty()) broken(text_.size(), "the file ends inside ", excerpt(elements_[open.back()].tag));
    }

    const Scanner& scanner() const { return in_; }
    const Element& root() const { return elements_[0]; }
    std::string_view source(const Element& e) const { return text_.substr(e.place, e.end - e.place); }

    template <class... Parts>
    [[noreturn]] FACTORIX_INLINE void fail(const Element& element, const Parts&... cause) const {
        in_.fail(element.place, cause...);
    }

    FACTORIX_COLD static std::string shown(const Element& element) {
        const std::string name = excerpt(lower_case(element.tag));
        return "<" + name.substr(1, name.size() - 2) + ">";
    }

    void require_root(std::string_view tag) const {
        if (!root().is(tag)) fail(root(), "expected <BIF> for XMLBIF or <smile> for XDSL, but found ", shown(root()));
    }

    const Element* optional(const Element& parent, std::string_view tag) const {
        const Element* found = nullptr;
        for (const Element& child : parent.children()) {
            if (!child.is(tag)) continue;
            if (found != nullptr) fail(child, shown(parent), " has a second <", tag, ">");
            found = &child;
        }
        return found;
    }

    const Element& one(const Element& parent, std::string_view tag) const {
        const Element* found = optional(parent, tag);
        if (found == nullptr) fail(parent, shown(parent), " has no <", tag, ">");
        return *found;
    }

    Span<const Attribute> attributes(const Element& e) const {
        return {attributes_.data() + e.first_attribute, e.attributes_end - e.first_attribute};
    }

    /// Empty if there is none.
    std::string attribute(const Element& element, std::string_view lower) const {
        for (const auto& [name, value] : attributes(element)) {
            if (is_spelt(name, lower)) return decoded(value);
        }
        return {};
    }

    /// The text of an element that holds nothing else, without the blanks around it.
    std::string text(const Element& element) const {
        const std::string whole = decoded(content(element));
        return std::string(trimmed(whole));
    }

    /// Replaces `numbers` by those in an element.
    void read_numbers(const Element& element, Number kind, std::vector<double>& numbers) const {
        static constexpr Syntax syntax{"", ",", '#'};
        const std::string_view raw = content(element);
        const bool is_plain = raw.find('<') == raw.npos && raw.find('&') == raw.npos;
        const std::string spare = is_plain ? std::string() : decoded(raw);
        Scanner list(is_plain ? raw : spare, in_.name(), syntax);
        for (numbers.clear(); !list.at_end();) {
            const std::optional<double> number = list.try_number(kind);
            if (!number) {
                const std::string_view wanted = list.wanted(kind), found = list.word();
                in_.fail(element.content + (is_plain ? list.last() : 0), "expected ", wanted, ", but found ",
                         excerpt(found));
            }
            numbers.push_back(*number);
        }
    }

    /// Text without its comments, with references replaced and with each line end as one line feed.
    std::string decoded(std::string_view raw) const {
        std::string out;
        for (std::size_t at = 0; at < raw.size();) {
            const std::size_t start = at;
            while (at < raw.size() && raw[at] != '&' && raw[at] != '<' && raw[at] != '\r') ++at;
            out += raw.substr(start, at - start);
            if (at == raw.size()) break;
            if (raw[at] == '&') {
                at += append_reference(raw.substr(at), out);
            } else if (raw[at] == '\r') {
                if (raw.substr(++at, 1) != "\n") out += '\n';
            } else {
                const std::size_t length = end_of_aside(offset(raw) + at) - offset(raw) - at;
                if (starts(offset(raw) + at, cdata)) out += raw.substr(at + cdata.size(), length - cdata.size() - 3);
                at += length;
            }
        }
        return out;
    }

private:
    static constexpr std::string_view cdata = "<![CDATA[";

    template <class... Parts>
    [[noreturn]] FACTORIX_INLINE void broken(std::size_t place, const Parts&... cause) const {
        in_.fail(place, "broken XML: ", cause...);
    }

    std::size_t offset(std::string_view part) const { return static_cast<std::size_t>(part.data() - text_.data()); }
    bool starts(std::size_t at, std::string_view with) const { return text_.substr(at, with.size()) == with; }
    char char_at(std::size_t at) const { return at < text_.size() ? text_[at] : '\0'; }
    static bool is_blank(char c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; }

    std::size_t past_blanks(std::size_t at) const {
        while (is_blank(char_at(at))) ++at;
        return at;
    }

    std::size_t past(std::size_t at, std::string_view closer) const {
        const std::size_t found = text_.find(closer, at);
        if (found == text_.npos) broken(at, "there is no ", excerpt(closer), " to end what starts here");
        return found + closer.size();
    }

    std::string_view name_at(std::size_t at) const {
        const auto is_letter = [](char c) {
            return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= ':') || c == '_' || c == '-' ||
                   c == '.' || static_cast<unsigned char>(c) >= 0x80;
        };
        std::size_t end = at;
        while (is_letter(char_at(end))) ++end;
        if (end == at) broken(at, at < text_.size() ? "expected a name" : "the file ends inside a tag");
        return text_.substr(at, end - at);
    }

    std::string_view content(const Element& element) const {
        if (element.descendants > 0) {
            const Element& child = *element.children().begin();
            fail(child, shown(element), " should hold only text, but has a ", shown(child));
        }
        return text_.substr(element.content, element.content_end - element.content);
    }

    /// Returns the length of the reference that starts `raw`.
    std::size_t append_reference(std::string_view raw, std::string& out) const {
        constexpr std::size_t longest = 16;
        const std::size_t end = raw.substr(0, longest).find(';');
        const std::string_view name = raw.substr(1, end == raw.npos ? 0 : end - 1);
        constexpr std::pair<std::string_view, char> known[] = {
            {"amp", '&'}, {"lt", '<'}, {"gt", '>'}, {"quot", '"'}, {"apos", '\''}};
        for (const auto& [entity, meaning] : known) {
            if (name != entity) continue;
            out += meaning;
            return end + 1;
        }
        std::uint32_t code = 0;
        if (name.size() > 1 && name[0] == '#') {
            const bool hex = name[1] == 'x';
            const char* const last = name.data() + name.size();
            if (std::from_chars(name.data() + (hex ? 2 : 1), last, code, hex ? 16 : 10).ptr != last) code = 0;
        }
        const bool is_character = code > 0 && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF);
        if (!is_character) broken(offset(raw), "an '&' starts none of XML's own entities; write it as &amp;");
        append_utf8(out, code);
        return end + 1;
    }

    /// So that text which is decoded only later, for annotations, cannot fail then.
    void check_references(std::string_view raw) const {
        std::string ignored;
        for (std::size_t at = raw.find('&'); at != raw.npos; at = raw.find('&', at + 1)) {
            append_reference(raw.substr(at), ignored);
        }
    }

    /// The end of a comment, a CDATA section or an instruction.
    std::size_t end_of_aside(std::size_t at) const {
        if (starts(at, "<!--")) return past(at + 4, "-->");
        if (starts(at, cdata)) return past(at + cdata.size(), "]]>");
        if (!starts(at, "<?")) broken(at, "this declaration is out of place");
        return past(at, ">");  // JavaBayes may leave out the closing '?'
    }

    std::size_t end_of_doctype(std::size_t at) const {
        for (std::size_t depth = 0;;) {
            if (at == text_.size()) broken(at, "the file ends inside its DOCTYPE");
            const char c = text_[at];
            if (starts(at, "<!ENTITY")) {
                in_.fail(at, "the entity ",
                         excerpt(name_at(std::min(text_.find_first_not_of(" \t\r\n%", at + 8), text_.size()))),
                         " is not allowed; only XML's own entities are");
            }
            at = starts(at, "<!--") ? end_of_aside(at) : (c == '"' || c == '\'' ? past(at + 1, {&c, 1}) : at + 1);
            if (c == '<' && text_[at - 1] == '<') ++depth;
            if (c == '>' && --depth == 0) return at;
        }
    }

    /// Reads what starts with the '<' at `at`, and returns its end.
    std::size_t read_markup(std::size_t at, std::vector<std::size_t>& open) {
        const char second = char_at(at + 1);
        if (second == '!' && elements_.empty() && starts(at, "<!DOCTYPE")) return end_of_doctype(at);
        if (second == '!' || second == '?') return end_of_aside(at);
        if (second != '/') return read_start_tag(at, open);
        const std::string_view name = name_at(at + 2);
        const std::size_t end = past_blanks(at + 2 + name.size());
        if (open.empty() || name != name_at(elements_[open.back()].place + 1) || char_at(end) != '>') {
            broken(at, "mismatched tag ", excerpt(name));
        }
        Element& element = elements_[open.back()];
        element.content_end = at;
        element.descendants = elements_.size() - open.back() - 1;
        open.pop_back();
        return element.end = end + 1;
    }

    std::size_t read_start_tag(std::size_t place, std::vector<std::size_t>& open) {
        if (open.empty() && !elements_.empty()) broken(place, "there is a second outermost element");
        if (open.size() == deepest) in_.fail(place, "elements are nested more than ", deepest, " deep");
        if (elements_.size() == elements_.capacity()) {
            // While the list grows, the old one and one twice as long are both held.
            const double bytes = 3.0 * sizeof(Element) * static_cast<double>(elements_.size());
            located([&] { return in_.where(place); }, [&] { MemoryLimit{}.require(bytes, "reading these elements"); });
        }
        Element& element = elements_.emplace_back();
        const std::string_view name = name_at(place + 1);
        element.tag = name.substr(name.rfind(':') + 1);
        element.place = place;
        element.first_attribute = attributes_.size();
        std::size_t at = past_blanks(place + 1 + name.size());
        while (char_at(at) != '>' && !starts(at, "/>")) at = past_blanks(read_attribute(at, element));
        element.attributes_end = attributes_.size();
        if (text_[at] == '>') open.push_back(elements_.size() - 1);
        return element.content = element.content_end = element.end = at + (text_[at] == '>' ? 1 : 2);
    }

    std::size_t read_attribute(std::size_t at, const Element& element) {
        constexpr std::size_t most_attributes = 100;  // keeps the search for a repeated one linear in the file
        if (attributes_.size() - element.first_attribute == most_attributes)
            broken(at, "a tag has over 100 attributes");
        const std::string_view name = name_at(at);
        const std::size_t equals = past_blanks(at + name.size()), start = past_blanks(equals + 1);
        const char quote = char_at(start);
        if (char_at(equals) != '=' || (quote != '"' && quote != '\''))
            broken(at, excerpt(name), " needs a value in quotes");
        const std::size_t end = past(start + 1, {&quote, 1});
        const std::string_view value = text_.substr(start + 1, end - start - 2);
        if (value.find('<') != value.npos) broken(at, "the value of ", excerpt(name), " has a '<'; write it as &lt;");
        check_references(value);
        for (std::size_t k = element.first_attribute; k < attributes_.size(); ++k) {
            if (attributes_[k].first == name) broken(at, "the attribute ", excerpt(name), " is given twice");
        }
        attributes_.emplace_back(name, value);
        return end;
    }

    Scanner in_;
    std::string_view text_;
    std::vector<Element> elements_;
    std::vector<Attribute> attributes_;
};

}  // namespace factorix::detail
