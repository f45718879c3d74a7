// Splits items into classes whose members can be updated at the same time.
// Two items conflict when they use a common resource. To colour variables, take their factors as the resources;
// to colour factors, take their variables. Time and memory are linear in the number of uses.
#pragma once
#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

namespace factorix::detail {

/// Items sorted by class: class c is items[starts[c]] to items[starts[c + 1] - 1], in ascending order.
struct Classes {
    std::vector<std::uint32_t> starts{0};
    std::vector<std::uint32_t> items;

    std::size_t size() const { return starts.size() - 1; }
};

/// Sorts the items 0, 1, ... by their class.
inline Classes group_by(const std::vector<std::uint32_t>& class_of) {
    Classes classes;
    if (class_of.empty()) return classes;
    classes.starts.assign(std::size_t{*std::max_element(class_of.begin(), class_of.end())} + 2, 0);
    for (const std::uint32_t c : class_of) ++classes.starts[c + 1];
    std::partial_sum(classes.starts.begin(), classes.starts.end(), classes.starts.begin());
    std::vector<std::uint32_t> next(classes.starts);
    classes.items.resize(class_of.size());
    for (std::uint32_t item = 0; item < class_of.size(); ++item) classes.items[next[class_of[item]]++] = item;
    return classes;
}

/// A colour for each item, such that items with a common resource differ. `uses(item)` is a range of resources.
/// Each item in turn takes the lowest free one of 64 colours, or else one above all that its resources have seen.
template <class Uses>
std::vector<std::uint32_t> greedy_colouring(std::size_t items, std::size_t resources, Uses&& uses) {
    constexpr std::uint32_t mask_bits = 64;
    std::vector<std::uint64_t> taken(resources, 0);
    std::vector<std::uint32_t> first_free;  // beyond the mask; most graphs never need it
    std::vector<std::uint32_t> colours(items);
    for (std::uint32_t item = 0; item < items; ++item) {
        const auto& used = uses(item);
        std::uint64_t forbidden = 0;
        for (const auto resource : used) forbidden |= taken[resource];
        std::uint32_t colour = mask_bits;
        if (~forbidden != 0) {
            colour = static_cast<std::uint32_t>(__builtin_ctzll(~forbidden));
            for (const auto resource : used) taken[resource] |= std::uint64_t{1} << colour;
        } else {
            first_free.resize(resources, mask_bits);
            for (const auto resource : used) colour = std::max(colour, first_free[resource]);
            for (const auto resource : used) first_free[resource] = colour + 1;
        }
        colours[item] = colour;
    }
    return colours;
}

/// The lowest colouring in which conflicting items keep their order. Updating colour by colour then gives exactly
/// what updating item by item does.
template <class Uses>
std::vector<std::uint32_t> order_preserving_colouring(std::size_t items, std::size_t resources, Uses&& uses) {
    std::vector<std::uint32_t> first_free(resources, 0);
    std::vector<std::uint32_t> colours(items);
    for (std::uint32_t item = 0; item < items; ++item) {
        const auto& used = uses(item);
        std::uint32_t colour = 0;
        for (const auto resource : used) colour = std::max(colour, first_free[resource]);
        for (const auto resource : used) first_free[resource] = colour + 1;
        colours[item] = colour;
    }
    return colours;
}

}  // namespace factorix::detail
