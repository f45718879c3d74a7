// All of Factorix. It needs C++17 and the system's threads (-pthread), and nothing else.
#pragma once

// <windows.h> makes macros of these two. A program that came with them gets them back below.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include <factorix/infer/printing.hpp>
#include <factorix/io/files.hpp>
#include <factorix/learn/fit.hpp>
#include <factorix/methods/cbp/cost_gradient.hpp>
#include <factorix/methods/chain/chain.hpp>
#include <factorix/methods/chain/crf.hpp>
#include <factorix/methods/decoding/decoder.hpp>
#include <factorix/methods/engines.hpp>
#include <factorix/methods/sampling/sampling.hpp>
#include <factorix/methods/verbs.hpp>
#include <factorix/model/algebra.hpp>
#include <factorix/model/network.hpp>
#include <factorix/model/pairwise.hpp>
#include <factorix/model/printing.hpp>
#include <factorix/model/structured.hpp>

#pragma pop_macro("max")
#pragma pop_macro("min")
