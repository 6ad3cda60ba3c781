// Many programs use what shmem_malloc returns without checking it. This tells them why they have crashed, and says
// nothing to a program that handles the failure.
#pragma once

#include <string>

namespace tenon::shmem {

/// Keeps the reason, and installs a handler of SIGSEGV that prints it. If the process has another handler, that stays,
/// and PE 0 prints the first reason at once.
void note_failed_allocation(const std::string& why, int pe);

/// A sentence to add to a fatal error. It is empty if no allocation has failed.
std::string failed_allocation_note();

}  // namespace tenon::shmem
