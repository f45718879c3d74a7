// Columns of cells, for factorix.data.
#include <factorix/learn/cells.hpp>

#include "common.hpp"

namespace factorix::bindings {
namespace {

using Factorized = std::pair<py::array, py::array_t<std::int64_t>>;

template <class Code, class Cells>
std::optional<Factorized> factorized_as(const Cells& cells, py::ssize_t rows) {
    py::array_t<Code> codes(rows);
    Code* out = codes.mutable_data();
    std::vector<std::int64_t> firsts;
    {
        const py::gil_scoped_release unlocked;
        if (!detail::learn::factorize(cells, static_cast<std::size_t>(rows), out, firsts)) return std::nullopt;
    }
    return Factorized(codes, copy_to_array<std::int64_t>(firsts));
}

template <class Cells>
Factorized factorized(const Cells& cells, py::ssize_t rows) {
    if (auto narrow = factorized_as<std::int8_t>(cells, rows)) return *narrow;
    if (auto wide = factorized_as<std::int32_t>(cells, rows)) return *wide;
    throw TooLarge("a column has over 2^31 different values");
}

template <class Word>
detail::learn::WordCells<Word> words(const py::array& array) {
    return {static_cast<const char*>(array.data()), array.strides(0)};
}

Factorized factorize_numbers(const py::array& array) {
    if (array.ndim() != 1) throw InvalidInput("a column has one axis");
    if (array.itemsize() == 1) return factorized(words<std::uint8_t>(array), array.size());
    if (array.itemsize() == 4) return factorized(words<std::uint32_t>(array), array.size());
    if (array.itemsize() == 8) return factorized(words<std::uint64_t>(array), array.size());
    throw InvalidInput("numbers must take 1, 4 or 8 bytes");
}

std::optional<Factorized> factorize_objects(const py::array& array) {
    if (array.ndim() != 1 || array.dtype().kind() != 'O') throw InvalidInput("expected a column of objects");
    return factorized_as<std::int8_t>(words<std::uintptr_t>(array), array.size());
}

Factorized factorize_text(const Input<std::int64_t>& offsets, const Input<std::uint8_t>& bytes,
                          const std::optional<Input<std::uint8_t>>& nulls) {
    const py::ssize_t rows = offsets.size() - 1;
    if (rows < 0 || offsets.at(rows) > bytes.size() || (nulls && nulls->size() != rows)) {
        throw InvalidInput("the buffers of a column of text do not fit each other");
    }
    const std::string_view text(reinterpret_cast<const char*>(bytes.data()), static_cast<std::size_t>(bytes.size()));
    return factorized(detail::learn::TextCells{offsets.data(), text, nulls ? nulls->data() : nullptr}, rows);
}

template <class Code>
void recode(const Input<Code>& codes, const Input<std::int32_t>& states,
            py::array_t<std::int32_t, py::array::c_style>& out) {
    if (out.size() != codes.size() || states.size() == 0) throw InvalidInput("the arrays do not fit each other");
    detail::learn::recode(codes.data(), static_cast<std::size_t>(codes.size()), states.data(),
                          static_cast<std::size_t>(states.size()), out.mutable_data());
}

template <class Code>
py::array_t<std::int64_t> count_codes(const Input<Code>& codes, std::size_t values) {
    return to_array(detail::learn::count_codes(codes.data(), static_cast<std::size_t>(codes.size()), values));
}

}  // namespace

void bind_cells(py::module_& module) {
    module.def("factorize_numbers", factorize_numbers, "array"_a);
    module.def("factorize_objects", factorize_objects, "array"_a);
    module.def("factorize_text", factorize_text, "offsets"_a, "text"_a, "nulls"_a);
    module.def("count_codes8", count_codes<std::int8_t>, "codes"_a, "values"_a);
    module.def("count_codes32", count_codes<std::int32_t>, "codes"_a, "values"_a);
    module.def("recode8", recode<std::int8_t>, "codes"_a, "states"_a, "out"_a.noconvert());
    module.def("recode32", recode<std::int32_t>, "codes"_a, "states"_a, "out"_a.noconvert());
}

}  // namespace factorix::bindings
