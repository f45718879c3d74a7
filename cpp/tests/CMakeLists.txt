# One program holds every test. tests/test_cpp.py builds it under the sanitizers, tools/platforms.py for other systems.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(factorix_tests ${sources})
target_include_directories(factorix_tests PRIVATE .)
target_link_libraries(factorix_tests PRIVATE factorix::compiled)
factorix_build_settings(factorix_tests)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP tests)
add_test(NAME factorix_tests COMMAND factorix_tests)
