// The standard's header, as the library's own sources need it.
#pragma once

#define TENON_SHMEM_NO_INLINE
#define TENON_SHMEM_NO_GENERICS

#include <tenon/shmem/pshmem.h>
#include <tenon/shmem/shmemx.h>
