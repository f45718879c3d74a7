// Vector lanes for kernels. Include this before compiling a file of kernels through each_isa.inl.
#pragma once
#include <factorix/support/isa.hpp>

#define FACTORIX_KERNELS "factorix/support/lanes.inl"
#include <factorix/support/each_isa.inl>
