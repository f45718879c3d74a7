// One source for both the header-only core and factorix::compiled, which defines FACTORIX_COMPILED for its users.
//
// A function that is costly to compile is declared FACTORIX_API in X.hpp and defined in X.ipp. Header-only, X.hpp ends
// by including X.ipp. Otherwise the build compiles X.ipp into the library, and no user's compiler sees it.
#pragma once
#include <factorix/support/compiler.hpp>

#ifdef FACTORIX_COMPILED
#define FACTORIX_API
#else
#define FACTORIX_API inline
#endif
