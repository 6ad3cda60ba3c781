#pragma once

namespace tenon::shmem {

void shmem_set_lock(long* lock);
int shmem_test_lock(long* lock);
void shmem_clear_lock(long* lock);

}  // namespace tenon::shmem
