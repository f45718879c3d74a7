# How the project's own targets are compiled. Nothing here reaches a program that links to them.
function(factorix_build_settings target)
    set_target_properties(${target} PROPERTIES
        CXX_STANDARD 17
        CXX_EXTENSIONS OFF
        CXX_VISIBILITY_PRESET hidden
        VISIBILITY_INLINES_HIDDEN ON
        POSITION_INDEPENDENT_CODE ON
        EXPORT_COMPILE_COMMANDS ${FACTORIX_TOP_LEVEL}
        UNITY_BUILD ${FACTORIX_UNITY}
        UNITY_BUILD_MODE GROUP)
    if(MSVC)  # that is, clang-cl
        target_compile_definitions(${target} PRIVATE _CRT_SECURE_NO_WARNINGS)
        target_compile_options(${target} PRIVATE /bigobj)
        return()
    endif()
    # The hot loops are vectorised by hand, so -O3 only adds build time. With no build type, inference would crawl.
    target_compile_options(${target} PRIVATE -fno-math-errno
                           $<$<OR:$<CONFIG:Release>,$<STREQUAL:$<CONFIG>,>>:-O2 -DNDEBUG>)
    if(NOT SKBUILD_STATE STREQUAL "wheel")  # nobody reads the warnings of an install, and finding them takes time
        target_compile_options(${target} PRIVATE -Wall -Wextra)
    endif()
    if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
        # GCC stops inlining when a unit has grown by 40%, which a large unit does. Its early pass has no such limit, so
        # let that take the small accessors of the hot loops, as it does at -O3.
        target_compile_options(${target} PRIVATE --param=early-inlining-insns=14)
        # These passes take about a tenth of the build, and do little for this code on an out-of-order processor.
        target_compile_options(${target} PRIVATE -fno-schedule-insns2 -fno-gcse -fno-ipa-icf
                               -fno-devirtualize-speculatively)
    endif()
    if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
        target_compile_options(${target} PRIVATE -Wa,-mbig-obj)  # a unit has more than 32,768 functions
    endif()
endfunction()
