// The loops over columns of states that counting spends its time in, for each instruction set.
#pragma once
#include <factorix/support/lanes.hpp>

#define FACTORIX_KERNELS "factorix/learn/columns.inl"
#include <factorix/support/each_isa.inl>
