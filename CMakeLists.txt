cmake_minimum_required(VERSION 3.20)
project(factorix VERSION 0.1.0 LANGUAGES CXX)

include(CMakePackageConfigHelpers)
find_package(Threads REQUIRED)

option(FACTORIX_PYTHON "Build the Python extension" OFF)
option(FACTORIX_TESTS "Build the C++ tests" OFF)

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

if(FACTORIX_PYTHON)
    include(cpp/cmake/methods.cmake)
    add_subdirectory(cpp/bindings)
endif()
if(FACTORIX_TESTS)
    add_subdirectory(cpp/tests)
endif()
