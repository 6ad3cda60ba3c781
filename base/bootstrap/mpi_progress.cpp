#include "base/bootstrap/mpi_progress.hpp"

#include "utils/process_status.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <filesystem>
#include <mutex>

namespace tenon::base {
namespace {

constexpr std::chrono::microseconds time_between_mpi_polls{100};

// To look at all threads takes some tens of microseconds.
constexpr std::chrono::microseconds time_between_serialized_polls{1000};

// By their profiling names, so that a profiler shows only the program's calls.
template <class Function>
bool find_in_process(const char* name, Function& function) {
    function = reinterpret_cast<Function>(::dlsym(RTLD_DEFAULT, name));
    return function != nullptr;
}

bool answer_of(int (*query)(int*)) {
    int answer = 0;
    query(&answer);
    return answer != 0;
}

bool does_another_thread_run() {
    std::error_code error;
    return std::ranges::any_of(std::filesystem::directory_iterator("/proc/self/task", error), [](const auto& entry) {
        const pid_t thread = std::stoi(entry.path().filename().string());
        const auto status = thread == ::gettid() ? std::nullopt : utils::ProcessStatus::of(thread);
        return status && status->state != 'S';
    });
}

}  // namespace

std::unique_ptr<MpiProgress> MpiProgress::find() {
    auto mpi = std::make_unique<MpiProgress>();
    const bool is_whole =
        find_in_process("PMPI_Initialized", mpi->initialized_) && find_in_process("PMPI_Finalized", mpi->finalized_) &&
        find_in_process("PMPI_Query_thread", mpi->query_thread_) &&
        find_in_process("PMPI_Is_thread_main", mpi->is_thread_main_) &&
        find_in_process("PMPI_Grequest_start", mpi->start_) &&
        find_in_process("PMPI_Grequest_complete", mpi->complete_) && find_in_process("PMPI_Test", mpi->test_);
    return is_whole ? std::move(mpi) : nullptr;
}

// Another thread than MPI's main one may be in a wait of any length while that one calls MPI_Finalize, so it polls only
// for a collective.
//
// Under MPI_THREAD_SERIALIZED the program decides which thread may be in MPI, and Tenon cannot ask. But a thread that
// waits in MPI spins, so Tenon polls only while all other threads sleep.
std::optional<std::chrono::nanoseconds> MpiProgress::poll(bool is_collective) {
    if (!is_running()) return std::nullopt;
    thread_local const bool is_main = answer_of(is_thread_main_);
    if (!is_main && (!is_collective || level() < Level::serialized)) return std::nullopt;
    if (level() != Level::serialized) {
        test_once();
        return time_between_mpi_polls;
    }
    static std::mutex among_own_threads;
    const std::unique_lock lock(among_own_threads, std::try_to_lock);
    if (lock && !does_another_thread_run()) test_once();
    return time_between_serialized_polls;
}

bool MpiProgress::is_running() const { return answer_of(initialized_) && !answer_of(finalized_); }

// Open MPI and MPICH number the levels from 0 to 3. The ABI of MPI 5 has 0, 1024, 2048 and 4096.
MpiProgress::Level MpiProgress::level() {
    if (level_ == Level::unknown) {
        int granted = 0;
        query_thread_(&granted);
        if (granted >= 1024) granted = static_cast<int>(std::bit_width(static_cast<unsigned>(granted) / 1024));
        level_ = static_cast<Level>(granted);
    }
    return level_;
}

// No request is kept, since MPI_Finalize may come at any time.
void MpiProgress::test_once() const {
    const Callback succeed = [] { return 0; };
    Request request = 0;
    int is_complete = 0;
    std::array<std::uint64_t, 16> status{};  // larger than any MPI_Status
    if (start_(succeed, succeed, succeed, nullptr, &request) != 0) return;
    test_(&request, &is_complete, status.data());
    complete_(request);
    test_(&request, &is_complete, status.data());  // frees it
}

}  // namespace tenon::base
