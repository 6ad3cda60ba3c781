#include "tools/stage/stage.hpp"

#include "base/staging/copy_tree.hpp"
#include "tools/exit_status.hpp"
#include "utils/log.hpp"
#include "utils/text.hpp"

#include <tenon/runtime.hpp>

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <iostream>

namespace tenon::tools {
namespace {

/// Shows the progress of the copy on standard error. On a terminal it redraws one line. Elsewhere, as under a launcher,
/// it prints a line each second, and nothing for a copy that takes less.
class ProgressBar {
public:
    void show(std::uint64_t done, std::uint64_t total) {
        using namespace std::chrono_literals;
        const Clock::time_point now = Clock::now();
        const bool is_last = done == total && last_shown_ != start_;
        if (!is_last && now - last_shown_ < (is_terminal_ ? 100ms : 1000ms)) return;
        last_shown_ = now;
        const double rate = static_cast<double>(done) / std::chrono::duration<double>(now - start_).count();
        const std::string line =
            fmt::format("[{:<30}] {:3}% of {}, {}/s", std::string(done * 30 / total, '#'), done * 100 / total,
                        utils::describe_size(total), utils::describe_size(static_cast<std::uint64_t>(rate)));
        utils::write_all(STDERR_FILENO,
                         is_terminal_ ? '\r' + line + (done == total ? "\33[K\n" : "\33[K") : line + '\n');
    }

private:
    using Clock = std::chrono::steady_clock;

    bool is_terminal_ = ::isatty(STDERR_FILENO) != 0;
    Clock::time_point start_ = Clock::now();
    Clock::time_point last_shown_ = start_;
};

std::string count_of(std::size_t count, const char* one, const char* many) {
    return fmt::format("{} {}", count, count == 1 ? one : many);
}

// If the directory were inside the source, each run would also copy the result of the one before.
void refuse_directory_in_source(const StageOptions& options) {
    std::error_code error;
    const base::Path source = std::filesystem::canonical(options.source, error);
    if (error || options.directory.empty()) return;
    const base::Path way = std::filesystem::weakly_canonical(std::filesystem::absolute(options.directory), error)
                               .lexically_relative(source);
    if (!way.empty() && *way.begin() != ".." && (way != "." || base::Path(options.source).filename() != "."))
        throw Error("the directory lies inside the source");
}

void stage_together(const Team& world, const StageOptions& options) {
    const base::StagingGroup everybody(world);
    everybody.together([&] {
        if (world.rank() == 0) refuse_directory_in_source(options);
    });
    std::vector<int> leaders = everybody.leaders_of(options.directory);
    std::ranges::sort(leaders);
    leaders.erase(std::ranges::unique(leaders).begin(), leaders.end());

    const auto start = std::chrono::steady_clock::now();
    everybody.together([&] {
        const Team writers = world.subset(leaders);
        if (!writers) return;
        const bool speaks = writers.rank() == 0 && !options.is_quiet;
        ProgressBar bar;
        const auto show = [&](std::uint64_t done, std::uint64_t total) {
            if (speaks) bar.show(done, total);
        };
        const base::CopyOutcome outcome =
            base::copy_tree(base::StagingGroup(writers), {0, options.source, options.directory, show});
        const std::size_t written = writers.allreduce(outcome.written, sum);
        if (!speaks) return;
        std::cout << fmt::format("staged {} ({}) in {} in {:.2f} s: {} written, {} already right\n",
                                 count_of(outcome.files, "file", "files"), utils::describe_size(outcome.bytes),
                                 count_of(leaders.size(), "directory", "directories"),
                                 std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
                                 written, outcome.files * leaders.size() - written);
    });
}

}  // namespace

int stage(const StageOptions& options) {
    options.settings.export_to_this_process();

    // The other ranks wait for as long as the copy takes. Waits sleep at once, which leaves the CPUs to the threads
    // that read and write.
    Runtime runtime(
        Settings{{"stall_warning", "0"}, {"stall_timeout", "0"}, {"wait_spin_time", "0"}, {"wait_yield_time", "0"}});
    try {
        stage_together(runtime.world(), options);
    } catch (const StagingFailed& error) {
        if (runtime.world().rank() == 0) utils::report(error.what());
        return failure;
    }
    return success;
}

}  // namespace tenon::tools
