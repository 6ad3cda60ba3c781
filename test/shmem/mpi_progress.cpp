// LEVEL WAIT...: rank 0 has an MPI_Isend unfinished while it waits in Tenon for rank 1, which first receives that
// message. With the wait "never", another thread than the one in Tenon has the right to call MPI, and Tenon must make
// no call.
#include <tenon/mpi.hpp>
#include <tenon/tenon.hpp>

#include <shmemx.h>

#include <dlfcn.h>

#include <atomic>
#include <iostream>
#include <map>
#include <optional>
#include <thread>

namespace {

std::atomic<int> tests_by_tenon = 0;
long arrived = 0;

template <class Wait>
void send_across(int rank, Wait wait) {
    std::vector<double> data(std::size_t{1} << 20, rank == 0 ? 7 : 0);
    const auto count = static_cast<int>(data.size());
    if (rank == 0) {
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Isend(data.data(), count, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &request);
        wait();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(data.data(), count, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        wait();
    }
    std::cout << (data.back() == 7 ? "right\n" : "wrong\n");
}

void wait_in(const std::string& how, tenon::Runtime& runtime, const tenon::Symmetric<int>& flag) {
    const tenon::Team& world = runtime.world();
    if (how == "allreduce") std::ignore = world.allreduce(1, tenon::sum);
    if (how == "future") world.barrier_async().get();
    if (how == "ready") {
        for (const tenon::Future<void> barrier = world.barrier_async(); !barrier.ready();) {
        }
    }
    if (how == "spinner") {
        const std::jthread spinner([](const std::stop_token& stop) {
            while (!stop.stop_requested()) std::this_thread::yield();
        });
        world.barrier();
    }
    if (how == "thread") std::thread([&] { world.barrier(); }).join();
    if (how == "memory" && world.rank() == 1) flag.put(0, 0, 1);
    if (how == "memory" && world.rank() == 0) flag.wait_until(0, [](int value) { return value != 0; });
}

// Rank 1 comes late, so that rank 0's second thread waits long, while its first is in MPI.
void wait_without_the_right(const tenon::Team& world) {
    std::atomic<bool> is_in_mpi = false;
    std::thread second([&] {
        while (!is_in_mpi) std::this_thread::yield();
        world.barrier();
    });
    int word = 0;
    if (world.rank() == 1) std::this_thread::sleep_for(std::chrono::milliseconds(200));
    const int before = tests_by_tenon;
    is_in_mpi = true;
    MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    const bool was_left_alone = tests_by_tenon == before;
    second.join();
    std::cout << (was_left_alone ? "right\n" : "wrong\n");
}

}  // namespace

extern "C" int PMPI_Test(MPI_Request* request, int* flag,
                         MPI_Status* status) {  // NOLINT(readability-identifier-naming)
    ++tests_by_tenon;
    return reinterpret_cast<decltype(&PMPI_Test)>(::dlsym(RTLD_NEXT, "PMPI_Test"))(request, flag, status);
}

int main(int argc, char** argv) {
    const std::map<std::string, int> levels = {{"single", MPI_THREAD_SINGLE},
                                               {"funneled", MPI_THREAD_FUNNELED},
                                               {"serialized", MPI_THREAD_SERIALIZED},
                                               {"multiple", MPI_THREAD_MULTIPLE}};
    const std::vector<std::string> waits(argv + 2, argv + argc);
    int granted = 0;
    MPI_Init_thread(&argc, &argv, levels.at(argv[1]), &granted);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (const std::string& how : waits) {
        if (how == "shmem_init") {
            send_across(rank, shmem_init);
            shmem_finalize();
        } else if (how == "shmem") {
            shmemx_init_from_comm(MPI_COMM_WORLD);
            send_across(rank,
                        [&] { rank == 0 ? shmem_wait_until(&arrived, SHMEM_CMP_NE, 0) : shmem_p(&arrived, 1, 0); });
            shmem_finalize();
        } else {
            std::optional<tenon::Runtime> runtime(std::in_place, tenon::mpi::gathering_of(MPI_COMM_WORLD),
                                                  tenon::Settings());
            const auto flag = runtime->world().allocate<int>(1);
            if (how == "never") {
                wait_without_the_right(runtime->world());
            } else {
                send_across(rank, [&] { how == "shutdown" ? runtime.reset() : wait_in(how, *runtime, flag); });
            }
        }
    }
    MPI_Finalize();
    if (rank == 0 && tests_by_tenon == 0) std::cout << "wrong: Tenon's calls were not seen\n";
}
