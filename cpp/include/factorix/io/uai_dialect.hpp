// Tells the UAI files of pyAgrum and pgmpy from those that follow the format. They order their tables otherwise, and
// do not say who wrote them.
#pragma once
#include <algorithm>
#include <cmath>
#include <string_view>

#include <factorix/io/scanner.hpp>

namespace factorix::detail {

class UaiDialect {
public:
    /// `text` is a whole model, and so is not blank.
    explicit UaiDialect(std::string_view text) : text_(text.substr(text.find_first_not_of(" \t\r\n"))) {}

    /// Whether each of so many scopes is followed by three blanks and a comment, where pyAgrum names the child.
    bool has_agrum_comments(std::size_t scopes) const {
        std::string_view rest = from_line(4);
        for (; scopes > 0; --scopes) {
            if (!has(take_line(rest), "   # ")) return false;
        }
        return has(line(0), "BAYES");
    }

    /// pyAgrum ends the state counts with a blank, and the last table with a blank and two empty lines.
    bool has_agrum_blanks() const {
        const std::string_view tail = text_.substr(text_.find_last_not_of("\r\n") + 1);
        const std::string_view counts = line(2);
        return !counts.empty() && counts.back() == ' ' && std::count(tail.begin(), tail.end(), '\n') == 3 &&
               text_[text_.size() - tail.size() - 1] == ' ';
    }

    /// In pyAgrum's Markov networks a scope is in the order of a hash table, which its numbers do not follow.
    bool is_agrum_field() const { return has(line(0), "MARKOV") && has(line(1), " # nbr Nodes"); }

    /// Takes in each table of a network, whose child has `states`.
    void add(Span<const double> table, std::size_t states) {
        if (!all_child_slowest_) return;
        const std::size_t rows = table.size() / states;
        all_child_slowest_ = sums_to_1(table, states, 1, rows);
        all_child_fastest_ = all_child_fastest_ && sums_to_1(table, states, states, 1);
    }

    /// Whether the tables are conditional ones only if the child is slowest, as pgmpy has it.
    bool is_pgmpy_network() const { return all_child_slowest_ && !all_child_fastest_; }

private:
    static bool sums_to_1(Span<const double> table, std::size_t states, std::size_t row_step, std::size_t state_step) {
        constexpr double rounding = 1e-3;  // of numbers that were typed with four decimals
        for (std::size_t r = 0; r < table.size() / states; ++r) {
            double sum = 0;
            for (std::size_t s = 0; s < states; ++s) sum += table[r * row_step + s * state_step];
            if (std::abs(sum - 1) > rounding) return false;
        }
        return true;
    }

    static bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

    static std::string_view take_line(std::string_view& rest) {
        const std::string_view first = rest.substr(0, rest.find_first_of("\r\n"));
        rest.remove_prefix(first.size());
        rest.remove_prefix(rest.substr(0, 2) == "\r\n" ? 2 : rest.empty() ? 0 : 1);
        return first;
    }

    std::string_view from_line(std::size_t number) const {
        std::string_view rest = text_;
        for (; number > 0; --number) take_line(rest);
        return rest;
    }

    std::string_view line(std::size_t number) const {
        std::string_view rest = from_line(number);
        return take_line(rest);
    }

    std::string_view text_;
    bool all_child_slowest_ = true, all_child_fastest_ = true;
};

}  // namespace factorix::detail
