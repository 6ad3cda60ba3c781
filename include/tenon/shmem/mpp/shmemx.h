/* The deprecated place of shmemx.h. */
#pragma once

#include <tenon/shmem/shmemx.h>
