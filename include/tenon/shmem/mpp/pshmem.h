/* The deprecated place of pshmem.h. */
#pragma once

#include <tenon/shmem/pshmem.h>
