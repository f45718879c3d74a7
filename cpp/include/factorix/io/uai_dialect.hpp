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
    explicit UaiDialect(std::string_view text) : text_(text) {}

    /// pyAgrum has the first parent fastest but for the child. It ends the state counts with a blank, names the child
    /// after three more, and ends the last table with a blank and two empty lines.
    bool is_agrum_network() const {
        const std::string_view tail = text_.substr(text_.find_last_not_of("\r\n") + 1);
        return line(0) == "BAYES" && ends_with(line(2), " ") && line(4).find("   # ") != std::string_view::npos &&
               std::count(tail.begin(), tail.end(), '\n') == 3 && text_[text_.size() - tail.size() - 1] == ' ';
    }

    /// There a scope is in the order of a hash table, which its numbers do not follow.
    bool is_agrum_field() const { return line(0) == "MARKOV" && ends_with(line(1), " # nbr Nodes"); }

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

    static bool ends_with(std::string_view text, std::string_view end) {
        return text.size() >= end.size() && text.substr(text.size() - end.size()) == end;
    }

    std::string_view line(std::size_t number) const {
        std::string_view rest = text_;
        for (; number > 0; --number) rest.remove_prefix(std::min(rest.find('\n'), rest.size() - 1) + 1);
        rest = rest.substr(0, rest.find('\n'));
        return rest.substr(0, rest.size() - (ends_with(rest, "\r") ? 1 : 0));
    }

    std::string_view text_;
    bool all_child_slowest_ = true, all_child_fastest_ = true;
};

}  // namespace factorix::detail
