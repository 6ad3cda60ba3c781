// The routines that manage symmetric memory, or ask about it.
#pragma once

#include "bindings/shmem/standard.hpp"

#include <cstddef>

namespace tenon::shmem {

void* shmem_malloc(std::size_t size);
void* shmem_malloc_with_hints(std::size_t size, long hints);
void* shmem_calloc(std::size_t count, std::size_t size);
void* shmem_align(std::size_t alignment, std::size_t size);
void* shmem_realloc(void* ptr, std::size_t size);
void shmem_free(void* ptr);

int shmem_pe_accessible(int pe);
int shmem_addr_accessible(const void* addr, int pe);
void* shmem_ptr(const void* dest, int pe);
void* shmem_team_ptr(shmem_team_t team, const void* dest, int pe);

}  // namespace tenon::shmem
