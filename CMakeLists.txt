cmake_minimum_required(VERSION 3.20)
project(factorix VERSION 0.1.0 LANGUAGES CXX)

include(CMakePackageConfigHelpers)
find_package(Threads REQUIRED)

string(COMPARE EQUAL ${CMAKE_SOURCE_DIR} ${PROJECT_SOURCE_DIR} FACTORIX_TOP_LEVEL)
set(built_once ON)
if(FACTORIX_TOP_LEVEL AND NOT SKBUILD_STATE STREQUAL "wheel")
    set(built_once OFF)
endif()

option(FACTORIX_PYTHON "Build the Python extension" OFF)
option(FACTORIX_TESTS "Build the C++ tests" OFF)
option(FACTORIX_INSTALL_COMPILED "Build and install factorix::compiled beside the headers" ${FACTORIX_PYTHON})
option(FACTORIX_UNITY "Compile in three large units: twice as quick from nothing, but slow after an edit" ${built_once})

if(CMAKE_CXX_COMPILER_ID STREQUAL "MSVC" AND FACTORIX_PYTHON)
    message(FATAL_ERROR "Factorix needs vector types that MSVC lacks. Install Visual Studio's Clang, clang-cl, "
                        "and set the environment variable CMAKE_ARGS to '-T ClangCL'.")
endif()

# The library: headers only.
add_library(factorix INTERFACE)
add_library(factorix::factorix ALIAS factorix)
target_include_directories(factorix INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>
                                              $<INSTALL_INTERFACE:include>)
target_compile_features(factorix INTERFACE cxx_std_17)
target_link_libraries(factorix INTERFACE Threads::Threads)

write_basic_package_version_file(factorixConfigVersion.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(DIRECTORY cpp/include/factorix DESTINATION include)
install(TARGETS factorix EXPORT factorixTargets)
install(EXPORT factorixTargets NAMESPACE factorix:: DESTINATION share/cmake/factorix)
install(FILES cpp/cmake/factorixConfig.cmake ${PROJECT_BINARY_DIR}/factorixConfigVersion.cmake
        DESTINATION share/cmake/factorix)

include(cpp/cmake/build_settings.cmake)
add_subdirectory(cpp/src)
if(FACTORIX_PYTHON)
    add_subdirectory(cpp/bindings)
    install(DIRECTORY examples DESTINATION . PATTERN __pycache__ EXCLUDE)
endif()
if(FACTORIX_TESTS)
    enable_testing()
    add_subdirectory(cpp/tests)
endif()
