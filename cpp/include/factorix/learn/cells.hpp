// A column of cells as its distinct values and a small code for each row. Whatever is then asked of a cell, such as
// which state it names, is asked once for each distinct value.
#pragma once
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string_view>
#include <vector>

namespace factorix::detail::learn {

/// Cells that are equal where their bits are: numbers, or addresses.
template <class Word>
struct WordCells {
    const char* data;
    std::ptrdiff_t stride;

    static bool missing(std::size_t /*row*/) { return false; }
    std::uint64_t key(std::size_t row) const {
        Word word;
        std::memcpy(&word, data + static_cast<std::ptrdiff_t>(row) * stride, sizeof word);
        return word;
    }
    static bool same(std::uint64_t /*key*/, std::size_t /*row*/, std::size_t /*other*/) { return true; }
};

/// Strings end to end, as Arrow keeps them.
struct TextCells {
    const std::int64_t* offsets;
    std::string_view bytes;
    const std::uint8_t* nulls;  ///< A byte for each row, or null.

    bool missing(std::size_t row) const { return nulls != nullptr && nulls[row] != 0; }
    std::string_view text(std::size_t row) const {
        return {bytes.data() + offsets[row], static_cast<std::size_t>(offsets[row + 1] - offsets[row])};
    }

    /// Up to seven bytes are their own key, with their number; a longer text has a hash, with the top bit set.
    std::uint64_t key(std::size_t row) const {
        const std::string_view cell = text(row);
        if (cell.size() >= 8) {
            std::uint64_t hash = word(cell.data() + cell.size() - 8) + cell.size();
            for (std::size_t at = 0; at + 8 < cell.size(); at += 8) {
                hash = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9 + word(cell.data() + at);
            }
            return hash | std::uint64_t{1} << 63;
        }
        std::uint64_t first = 0;
        if (static_cast<std::size_t>(offsets[row]) + 8 <= bytes.size()) {
            first = word(&bytes[static_cast<std::size_t>(offsets[row])]) &
                    ((std::uint64_t{1} << 8 * cell.size()) - 1);  // Arrow is little-endian
        } else if (!cell.empty()) {
            std::memcpy(&first, cell.data(), cell.size());
        }
        return first | std::uint64_t{cell.size()} << 56;
    }

    bool same(std::uint64_t key, std::size_t row, std::size_t other) const {
        return key >> 63 == 0 || text(row) == text(other);
    }

private:
    static std::uint64_t word(const char* from) {
        std::uint64_t bits = 0;
        std::memcpy(&bits, from, sizeof bits);
        return bits;
    }
};

/// Numbers the distinct cells as they first appear, -1 for a missing one, and lists the first row of each in `firsts`.
/// Returns false, having given up, if they are too many for `Code`.
template <class Code, class Cells>
bool factorize(const Cells cells, std::size_t rows, Code* codes, std::vector<std::int64_t>& firsts) {
    struct Slot {
        std::uint64_t key;
        std::int64_t code = -1;
    };
    int bits = 9;
    std::vector<Slot> table(std::size_t{1} << bits);
    Slot* slots = table.data();
    const auto home = [&](std::uint64_t key) { return (key ^ key >> 32) * 0x9e3779b97f4a7c15 >> (64 - bits); };
    const auto next = [&](std::size_t at) { return (at + 1) & ((std::size_t{1} << bits) - 1); };
    firsts.clear();
    for (std::size_t row = 0; row < rows; ++row) {
        if (cells.missing(row)) {
            codes[row] = -1;
            continue;
        }
        const std::uint64_t key = cells.key(row);
        std::size_t at = home(key);
        const auto holds = [&](const Slot& slot) {
            return slot.key == key &&
                   cells.same(key, row, static_cast<std::size_t>(firsts[static_cast<std::size_t>(slot.code)]));
        };
        while (slots[at].code >= 0 && !holds(slots[at])) at = next(at);
        if (slots[at].code >= 0) {
            codes[row] = static_cast<Code>(slots[at].code);
            continue;
        }
        if (firsts.size() == static_cast<std::size_t>(std::numeric_limits<Code>::max())) return false;
        slots[at] = {key, static_cast<std::int64_t>(firsts.size())};
        codes[row] = static_cast<Code>(firsts.size());
        firsts.push_back(static_cast<std::int64_t>(row));
        if (2 * firsts.size() < table.size()) continue;
        std::vector<Slot> old(std::size_t{1} << ++bits);
        old.swap(table);
        slots = table.data();
        for (const Slot& slot : old) {
            if (slot.code < 0) continue;
            for (at = home(slot.key); slots[at].code >= 0;) at = next(at);
            slots[at] = slot;
        }
    }
    return true;
}

/// out[r] = states[codes[r] + 1], so that `states` starts with the answer for a missing cell. A code beyond it gets the
/// last.
template <class Code>
void recode(const Code* codes, std::size_t rows, const std::int32_t* states, std::size_t count, std::int32_t* out) {
#pragma GCC unroll 4
    for (std::size_t r = 0; r < rows; ++r) out[r] = states[std::min(static_cast<std::size_t>(codes[r] + 1), count - 1)];
}

/// How many rows have each of the codes -1, ..., `values` - 1. Any other counts as the last.
template <class Code>
std::vector<std::int64_t> count_codes(const Code* codes, std::size_t rows, std::size_t values) {
    constexpr std::size_t ways = 4;  // so that equal neighbours do not wait for each other
    std::vector<std::int64_t> copies((values + 1) * ways), counts(values + 1);
#pragma GCC unroll 4
    for (std::size_t r = 0; r < rows; ++r)
        ++copies[std::min(static_cast<std::size_t>(codes[r] + 1), values) * ways + r % ways];
    for (std::size_t k = 0; k < copies.size(); ++k) counts[k / ways] += copies[k];
    return counts;
}

}  // namespace factorix::detail::learn
