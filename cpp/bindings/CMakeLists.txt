find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

# Each NAME.cpp but module.cpp defines bind_NAME. The model's classes come first, since the rest mention them.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
set(parts factor.cpp model.cpp infer.cpp ${sources})
list(REMOVE_DUPLICATES parts)
list(REMOVE_ITEM parts module.cpp)
list(TRANSFORM parts REPLACE "(.*)\\.cpp" "PART(\\1)")
list(JOIN parts " " parts)
set_source_files_properties(module.cpp PROPERTIES COMPILE_DEFINITIONS
                            "FACTORIX_PARTS=${parts};FACTORIX_VERSION=\"${PROJECT_VERSION}\"")

pybind11_add_module(_core NO_EXTRAS ${sources})
target_link_libraries(_core PRIVATE factorix_methods factorix)
install(TARGETS _core LIBRARY DESTINATION .)
