/* The deprecated place of shmem.h. */
#pragma once

#include <tenon/shmem/shmem.h>
