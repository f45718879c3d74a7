# The project's own builds compile each method in a translation unit of its own, so that they run in parallel and an
# edit to one method rebuilds only that. The target `factorix_methods` defines `factorix::compiled_registry()`.

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")  # the hot loops are vectorised by hand; -O3 only adds build time
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -fno-math-errno)

file(GLOB method_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cpp/include/factorix/methods/*/solver.hpp)
set(generated ${PROJECT_BINARY_DIR}/methods)
foreach(header IN LISTS method_headers)
    cmake_path(GET header PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    file(CONFIGURE OUTPUT ${generated}/${name}.cpp CONTENT [[
#include <factorix/methods/${name}/solver.hpp>
namespace factorix {
void add_${name}(Registry& registry) { detail::register_${name}(registry); }
}
]])
    list(APPEND method_sources ${generated}/${name}.cpp)
    string(APPEND declarations "void add_${name}(Registry&);\n")
    string(APPEND calls "add_${name}(made);\n")
endforeach()
file(CONFIGURE OUTPUT ${generated}/all_methods.cpp CONTENT [[
#include <factorix/infer/catalogue.hpp>
namespace factorix {
${declarations}
const Registry& compiled_registry() {
    static const Catalogue all = [] {
        Catalogue made;
        ${calls}
        return made;
    }();
    return all;
}
}
]])

add_library(factorix_methods OBJECT ${method_sources} ${generated}/all_methods.cpp)
target_link_libraries(factorix_methods PUBLIC factorix)
