// Cuts the text of a model file into words, marks, strings and numbers, and words the complaints about it.
// A place is an offset into the text; lines are counted only when something is wrong.
#pragma once
#include <array>
#include <string>
#include <string_view>

#include <factorix/model/model.hpp>
#include <factorix/support/progress.hpp>

namespace factorix::detail {

/// The length of the UTF-8 character that starts `text`, or 0 if none does.
inline std::size_t utf8_length(std::string_view text) {
    const auto byte = [&](std::size_t k) { return k < text.size() ? static_cast<unsigned char>(text[k]) : 0U; };
    const unsigned lead = byte(0);
    if (lead < 0x80) return 1;
    if (lead < 0xC2 || lead > 0xF4) return 0;
    const std::size_t length = lead < 0xE0 ? 2 : (lead < 0xF0 ? 3 : 4);
    // The second byte rules out overlong forms, surrogates and anything past U+10FFFF.
    if ((lead == 0xE0 && byte(1) < 0xA0) || (lead == 0xED && byte(1) > 0x9F)) return 0;
    if ((lead == 0xF0 && byte(1) < 0x90) || (lead == 0xF4 && byte(1) > 0x8F)) return 0;
    for (std::size_t k = 1; k < length; ++k) {
        if ((byte(k) & 0xC0U) != 0x80) return 0;
    }
    return length;
}

/// A piece of a file, made fit for a message: in quotes, short, and with '?' for what cannot be printed.
FACTORIX_COLD inline std::string excerpt(std::string_view text) {
    std::string out = "'";
    while (!text.empty() && out.size() < 80) {
        const std::size_t length = static_cast<unsigned char>(text[0]) < ' ' ? 0 : utf8_length(text);
        out += length > 0 ? text.substr(0, length) : "?";
        text.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return out + (text.empty() ? "'" : "...'");
}

/// How a message about an offset into the file `name` starts, such as "asia.bif, line 3: ".
inline std::string at_place(std::string_view name, std::string_view text, std::size_t place) {
    place = std::min(place, text.find_last_not_of(" \t\r\n") + 1);
    std::size_t line = 1;
    for (std::size_t k = 0; k < place; ++k) {
        if (text[k] == '\n' || (text[k] == '\r' && text.substr(k + 1, 1) != "\n")) ++line;
    }
    return concat(name, ", line ", line, ": ");
}

/// Every complaint about a file ends here, so that the code of each is only its list of parts.
template <class Failure>
[[noreturn]] FACTORIX_COLD void fail_at(std::string_view name, std::string_view text, std::size_t place,
                                        std::initializer_list<MessagePart> cause) {
    throw Failure(at_place(name, text, place) + join_parts(cause));
}

/// Whether `text` is `lower`, which is in lower case, but for the case of its ASCII letters.
inline bool is_spelt(std::string_view text, std::string_view lower) {
    return std::equal(text.begin(), text.end(), lower.begin(), lower.end(),
                      [](char c, char wanted) { return (c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c) == wanted; });
}

/// What a number in a file stands for, which says what it may be.
enum class Number : std::uint8_t {
    weight,       ///< Finite and not negative.
    probability,  ///< The same, but what is below zero only by rounding is zero.
    utility,      ///< Finite.
    bound,        ///< Perhaps infinite.
};

/// What each character is to one format.
struct Syntax {
    enum Role : std::uint8_t { letter, slash, mark, blank, comment };
    std::array<Role, 256> roles{};

    /// Each of `marks` is a token by itself. `line_comment` is its first character; '/' stands for `//` and `/* */`.
    constexpr Syntax(std::string_view marks, std::string_view more_blanks, char line_comment) {
        // 0x1A is the end-of-file mark that DOS editors append.
        for (const char c : std::string_view(" \t\r\n\f\v\x1A")) roles[static_cast<unsigned char>(c)] = blank;
        for (const char c : more_blanks) roles[static_cast<unsigned char>(c)] = blank;
        for (const char c : marks) roles[static_cast<unsigned char>(c)] = mark;
        roles[static_cast<unsigned char>(line_comment)] = line_comment == '/' ? slash : comment;
    }
};

/// A stream of words and numbers, with `#` comments.
inline constexpr Syntax plain_syntax{"", "", '#'};

/// About a millisecond's reading or writing, after which Ctrl-C is heard.
inline constexpr std::size_t bytes_between_reports = std::size_t{1} << 20;

class Scanner {
public:
    /// `text` is that of the file `name`. Both must outlive the scanner.
    Scanner(std::string_view text, std::string_view name, const Syntax& syntax, Progress progress = {})
        : text_(text), name_(name), syntax_(&syntax), progress_(std::move(progress)) {
        if (text_.substr(0, 3) == "\xEF\xBB\xBF") text_.remove_prefix(3);
        if (text_.substr(0, 2) == "\xFF\xFE" || text_.substr(0, 2) == "\xFE\xFF") {
            fail(0, "the file is in UTF-16; save it as UTF-8, or in Python pass encoding='utf-16'");
        }
        if (text_.substr(0, 2) == "\x1F\x8B") fail(0, "the file is gzipped; unpack it, or in Python name it .gz");
    }

    std::string_view text() const { return text_; }
    std::string_view name() const { return name_; }
    void use(const Syntax& syntax) { syntax_ = &syntax; }
    std::size_t place() const { return at_; }
    void seek(std::size_t place) { at_ = place; }
    /// Where the token that was last read or looked at starts.
    std::size_t last() const { return last_; }
    /// The most tokens that can still come. Declared counts are held against it before anything is allocated.
    std::size_t most_tokens() const { return (text_.size() - at_ + 1) / 2; }

    std::string where(std::size_t place) const { return at_place(name_, text_, place); }

    template <class Failure = FormatError, class... Parts>
    [[noreturn]] FACTORIX_INLINE void fail(std::size_t place, const Parts&... cause) const {
        fail_at<Failure>(name_, text_, place, {MessagePart(cause)...});
    }

    /// Complains that the next token is not `what`.
    [[noreturn]] FACTORIX_COLD void expected(std::string_view what) {
        const std::size_t place = next();
        if (at_end()) fail(place, "expected ", what, ", but the file ends");
        const std::string_view found = word();
        fail(place, "expected ", what, ", but found ", excerpt(found.empty() ? text_.substr(place, 1) : found));
    }

    /// Passes blanks and comments, and returns where the next token starts.
    std::size_t next() {
        std::size_t at = at_;  // a local stays in a register, where a member might be changed through the text
        while (at < text_.size() && role(at) == Syntax::blank) ++at;
        last_ = at_ = at;
        const bool plain = at == text_.size() || role(at) == Syntax::letter || role(at) == Syntax::mark;
        return plain && at < next_report_ ? at : next_past_comments();
    }

    bool at_end() { return next() == text_.size(); }
    /// The first character of the next token, or NUL at the end.
    char peek() { return at_end() ? '\0' : text_[at_]; }
    bool sees(char c) { return !at_end() && text_[at_] == c; }
    bool accept(char mark) {
        if (!sees(mark)) return false;
        ++at_;
        return true;
    }
    void expect(char mark) {
        if (!accept(mark)) expected(concat('\'', mark, '\''));
    }
    void skip_line() {
        while (at_ < text_.size() && text_[at_] != '\n' && text_[at_] != '\r') ++at_;
    }

    /// The next word, or nothing at a mark or at the end.
    std::string_view word() {
        const std::size_t start = next();
        std::size_t end = start;
        while (!ends_word(end)) ++end;
        at_ = end;
        return {text_.data() + start, end - start};
    }

    /// Reads `keyword`, given in lower case, if it comes next in any case.
    bool accept(std::string_view keyword) {
        if (is_spelt(word(), keyword)) return true;
        at_ = last_;
        return false;
    }

    /// A word or a string in double quotes. One with escapes is copied to `spare`.
    std::string_view text_token(std::string_view what, std::string& spare) {
        if (sees('"')) return string(spare);
        const std::string_view found = word();
        if (found.empty()) expected(what);
        return found;
    }

    /// Passes one word, string or mark.
    void skip_token() {
        std::string spare;
        if (sees('"')) {
            string(spare);
        } else if (word().empty() && !at_end()) {
            ++at_;
        }
    }

    /// The text up to the next semicolon outside braces. One of the `strays` there shows that it was left out.
    std::string_view raw_value(std::string_view strays) {
        const std::size_t start = next();
        std::size_t end = start;
        for (std::size_t depth = 0; depth > 0 || !sees(';'); end = at_) {
            if (at_end() || (depth == 0 && strays.find(peek()) != strays.npos)) expected("';'");
            if (sees('{')) ++depth;
            if (sees('}')) --depth;
            skip_token();
        }
        return text_.substr(start, end - start);
    }

    std::uint64_t integer(std::string_view what) {
        const std::optional<std::uint64_t> value = to_number<std::uint64_t>(word());
        if (value) return *value;
        at_ = last_;
        expected(concat(what, " (a whole number below 2^64, not negative)"));
    }

    /// The number of items that follow.
    std::size_t count(std::string_view what) {
        const std::uint64_t value = integer(what);
        if (value > most_tokens()) fail(last_, what, " is ", value, ", but the file ends long before that many");
        return static_cast<std::size_t>(value);
    }

    /// Calls `read_item()` for each item up to a semicolon. Round brackets among them are only a visual aid.
    template <class ReadItem>
    void read_list(const ReadItem& read_item) {
        for (char first = peek(); first != ';'; first = peek()) {
            if (first == '(' || first == ')') {
                ++at_;
            } else {
                read_item();
            }
        }
    }

    State state_count() {
        const std::uint64_t value = integer("a number of states");
        if (value == 0) fail(last_, "a variable needs at least one state");
        if (value > max_states) fail<TooLarge>(last_, "a variable has ", value, " states; the limit is 2^30");
        return static_cast<State>(value);
    }

    FACTORIX_INLINE double number(Number kind) {
        const std::optional<double> value = try_number(kind);
        if (!value) expected(wanted(kind));
        return *value;
    }

    /// Words for what `try_number` has just failed to find.
    std::string_view wanted(Number kind) {
        const bool is_number = to_number<double>(word()).has_value();
        at_ = last_;
        if (!is_number || kind == Number::bound) return "a number, such as 0.25, that float64 can hold";
        return kind == Number::utility ? "a number that is finite" : "a number that is finite and not negative";
    }

    FACTORIX_INLINE std::optional<double> try_number(Number kind) {
        // Up to 15 digits and their power of ten are both exact doubles, so that one division rounds correctly.
        static constexpr double tens[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
        const std::size_t start = next();
        std::uint64_t digits = 0;
        const std::size_t point = read_digits(start, digits);
        const bool has_point = point < text_.size() && text_[point] == '.';
        const std::size_t end = has_point ? read_digits(point + 1, digits) : point;
        if (point == start || end - start > 15 || !ends_word(end)) return general_number(kind);
        at_ = end;
        return static_cast<double>(static_cast<std::int64_t>(digits)) / tens[has_point ? end - point - 1 : 0];
    }

private:
    Syntax::Role role(std::size_t k) const { return syntax_->roles[static_cast<unsigned char>(text_[k])]; }
    bool slash_comment(std::size_t k) const {
        return k + 1 < text_.size() && (text_[k + 1] == '/' || text_[k + 1] == '*');
    }
    bool ends_word(std::size_t k) const {
        return k == text_.size() || role(k) > Syntax::slash || (role(k) == Syntax::slash && slash_comment(k));
    }

    void skip_comment() {
        if (text_.substr(at_, 2) != "/*") return skip_line();
        const std::size_t end = text_.find("*/", at_ + 2);
        if (end == std::string_view::npos) fail(at_, "this comment is never closed");
        at_ = end + 2;
    }

    [[gnu::noinline]] std::size_t next_past_comments() {
        while (at_ < text_.size()) {
            const Syntax::Role kind = role(at_);
            if (kind == Syntax::blank) {
                ++at_;
            } else if (kind == Syntax::comment || (kind == Syntax::slash && slash_comment(at_))) {
                skip_comment();
            } else {
                break;
            }
        }
        if (at_ >= next_report_) {
            next_report_ = at_ + bytes_between_reports;
            progress_.report("bytes read", static_cast<double>(at_), static_cast<double>(text_.size()));
        }
        return last_ = at_;
    }

    /// Only `\"` and `\\` are escapes: any other backslash, as in a Windows path, stands for itself.
    std::string_view string(std::string& spare) {
        const std::size_t start = at_++;
        std::size_t piece = at_;
        spare.clear();
        for (; at_ < text_.size() && text_[at_] != '"'; ++at_) {
            if (text_[at_] != '\\' || (text_.substr(at_ + 1, 1) != "\"" && text_.substr(at_ + 1, 1) != "\\")) continue;
            spare += text_.substr(piece, at_ - piece);
            piece = ++at_;
        }
        if (at_ == text_.size()) fail(start, "this string is never closed");
        const std::string_view rest = text_.substr(piece, at_++ - piece);
        return piece == start + 1 ? rest : std::string_view(spare += rest);
    }

    std::size_t read_digits(std::size_t k, std::uint64_t& digits) const {
        for (; k < text_.size() && text_[k] >= '0' && text_[k] <= '9'; ++k) {
            digits = 10 * digits + static_cast<std::uint64_t>(text_[k] - '0');
        }
        return k;
    }

    [[gnu::noinline]] std::optional<double> general_number(Number kind) {
        // Programs in float32 write the last entry of a row as 1 less the rest, which may be off by some 1.2e-7s.
        constexpr double float32_rounding = 1e-6;
        const std::string_view found = word();
        const std::optional<double> value = to_number<double>(found);
        if (value && Model::is_weight(*value)) return std::abs(*value);  // drops the sign of -0
        if (value && kind == Number::probability && *value < 0 && *value > -float32_rounding) return 0.0;
        if (value && kind == Number::utility && std::isfinite(*value)) return value;
        if (value && kind == Number::bound && !std::isnan(*value)) return value;
        at_ = last_;
        return std::nullopt;
    }

    std::string_view text_, name_;
    const Syntax* syntax_;
    Progress progress_;
    std::size_t at_ = 0, last_ = 0, next_report_ = bytes_between_reports;
};

/// Returns `step()`, with `where()` put before the message of any complaint that it has about its input.
template <class Where, class Step>
auto located(const Where& where, const Step& step) {
    try {
        return step();
    } catch (const TooLarge& error) {
        throw TooLarge(where() + error.what());
    } catch (const InvalidInput& error) {
        throw FormatError(where() + error.what());
    }
}

}  // namespace factorix::detail
