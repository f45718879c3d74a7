// What the operating system lets this process use.
#pragma once
#include <cstddef>

#include <factorix/support/linkage.hpp>

namespace factorix::detail {

/// In bytes, the least of the machine's memory, the limits of the process's control groups, and its own.
FACTORIX_API double usable_memory();

/// The processors that the process may run on, or fewer if a control group grants it the time of fewer.
FACTORIX_API std::size_t usable_processors();

/// Memory that is aligned for any vector. A block of two huge pages or more gets those where the system has them:
/// faulting in small ones costs more than most kernels spend on them.
void* allocate_aligned(std::size_t bytes);
void free_aligned(void* memory) noexcept;

}  // namespace factorix::detail

#ifndef FACTORIX_COMPILED
#include <factorix/support/system.ipp>
#endif
