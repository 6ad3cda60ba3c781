#include "base/bootstrap/mpi_progress.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <string_view>
#include <utility>

namespace tenon::base {
namespace {

constexpr std::chrono::microseconds time_between_mpi_polls{100};

// This interval is longer, because reading the state of all threads takes some tens of microseconds.
constexpr std::chrono::microseconds time_between_serialized_polls{1000};

constexpr std::chrono::milliseconds shortest_parking{20};

// A wait of this length is more likely a deadlock than not.
constexpr std::chrono::seconds time_until_stuck{2};

// The callers look up the PMPI_ names, so that a profiler shows only the program's own MPI calls.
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

/// Whether this line of /proc/self/task/TID/status names one of Tenon's threads that run none of the program's code.
bool names_service_thread(std::string_view line) {
    return line.starts_with("Name:\ttenon-") && !line.ends_with("-worker") && !line.ends_with("-deputy");
}

/// Returns how often the other threads have gone to sleep in total, not counting Tenon's service threads. Returns
/// nothing unless all of them are asleep at this moment.
std::optional<std::uint64_t> sleeps_of_other_threads() {
    std::uint64_t sleeps = 0;
    std::error_code error;
    for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task", error)) {
        if (thread.path().filename() == std::to_string(::gettid())) continue;
        std::ifstream status(thread.path() / "status");
        for (std::string line; std::getline(status, line) && !names_service_thread(line);) {
            if (line.starts_with("State:") && !line.starts_with("State:\tS")) return std::nullopt;
            if (line.starts_with("voluntary_ctxt_switches:")) sleeps += std::stoull(line.substr(line.find('\t')));
        }
    }
    return sleeps;
}

/// Whether no other thread of the program has run for `shortest_parking`. It compares successive calls, so it can
/// return true only when it is called repeatedly.
bool are_other_threads_parked() {
    thread_local std::optional<std::uint64_t> last_sleeps;
    thread_local std::chrono::steady_clock::time_point since;
    const std::optional<std::uint64_t> sleeps = sleeps_of_other_threads();
    const auto now = std::chrono::steady_clock::now();
    if (std::exchange(last_sleeps, sleeps) != sleeps || !sleeps) since = now;
    return now - since >= shortest_parking;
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

// A thread other than MPI's main thread polls only while it waits for a collective. In any other wait, the main thread
// might call MPI_Finalize at the same time.
//
// Under MPI_THREAD_SERIALIZED, the program decides which thread may call MPI, and Tenon cannot find out which. A thread
// in a Tenon collective presumably may, because that call replaces an MPI call. Since not every program keeps to this,
// the thread polls only once the other threads are parked, or its own wait seems stuck. In any other wait, both
// conditions must hold.
std::optional<std::chrono::nanoseconds> MpiProgress::poll(const Caller& caller) {
    if (!is_running()) return std::nullopt;
    thread_local const bool is_main = answer_of(is_thread_main_);
    if (!is_main && (!caller.waits_for_collective || level() < Level::serialized)) return std::nullopt;
    if (level() != Level::serialized) {
        test_once();
        return time_between_mpi_polls;
    }
    const bool is_stuck = caller.waited >= time_until_stuck;
    if (caller.waits_for_collective ? is_stuck || are_other_threads_parked() : is_stuck && are_other_threads_parked()) {
        // Keeps Tenon's own threads from calling MPI at the same time. Only MPI is called under it.
        static std::mutex mpi_call_mutex;
        const std::scoped_lock lock(mpi_call_mutex);
        test_once();
    }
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

// Each call makes and frees its own request, because the program may call MPI_Finalize between two calls.
void MpiProgress::test_once() const {
    const Callback succeed = [] { return 0; };
    Request request = 0;
    int is_complete = 0;
    std::array<std::uint64_t, 16> status{};  // larger than any MPI_Status
    if (start_(succeed, succeed, succeed, nullptr, &request) != 0) return;
    test_(&request, &is_complete, status.data());
    complete_(request);
    test_(&request, &is_complete, status.data());  // frees the request
}

}  // namespace tenon::base
