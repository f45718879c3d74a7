find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)  # which spares pybind11 its trial of link-time optimisation
find_package(pybind11 CONFIG REQUIRED)

# pip puts pybind11 in a new folder for each build. Copies of its headers change only when their content does, so that
# installing a second time compiles nothing.
if(SKBUILD)
    file(GLOB_RECURSE pybind11_headers RELATIVE ${pybind11_INCLUDE_DIR} ${pybind11_INCLUDE_DIR}/pybind11/*.h)
    foreach(header IN LISTS pybind11_headers)
        configure_file(${pybind11_INCLUDE_DIR}/${header} include/${header} COPYONLY)
    endforeach()
    set_target_properties(pybind11::pybind11_headers PROPERTIES
                          INTERFACE_INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/include)
endif()

# Each NAME.cpp but module.cpp defines bind_NAME. The model's classes come first, since the rest mention them.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
set(parts factor.cpp model.cpp infer.cpp ${sources})
list(REMOVE_DUPLICATES parts)
list(REMOVE_ITEM parts module.cpp)
list(TRANSFORM parts REPLACE "(.*)\\.cpp" "PART(\\1)")
list(JOIN parts " " parts)
file(CONFIGURE OUTPUT parts.hpp CONTENT "#define FACTORIX_PARTS ${parts}\n#define FACTORIX_VERSION \"${PROJECT_VERSION}\"\n")
list(REMOVE_ITEM sources module.cpp)
list(PREPEND sources module.cpp)  # it declares the parts cold, which in one unit must come before their definitions

pybind11_add_module(_core NO_EXTRAS ${sources})
target_link_libraries(_core PRIVATE factorix::compiled)
target_include_directories(_core PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
factorix_build_settings(_core)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP bindings)
install(TARGETS _core LIBRARY DESTINATION .)
