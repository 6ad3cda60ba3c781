#include "tools/child_process.hpp"

#include "tools/program.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

namespace tenon::tools {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t longest_line = std::size_t{64} << 10;
constexpr std::size_t errors_kept = 12;

// Processes that the command has left running may write for ever. This many reads are enough to empty a pipe.
constexpr int most_reads_after_the_end = 16;

// A launcher needs a moment to end its job.
constexpr auto time_to_end = 5s;

}  // namespace

ChildProcess::ChildProcess(const std::vector<std::string>& command, const utils::Environment& environment, int alarm)
    : alarm_(alarm) {
    std::signal(SIGCHLD, SIG_DFL);  // if it were ignored, the status would be lost
    const utils::FileDescriptor nothing(::open("/dev/null", O_RDWR | O_CLOEXEC));
    RankProcess::Launch launch{.program = find_program(command.front(), environment),
                               .arguments = command,
                               .environment = environment,
                               .streams = {nothing.get(), streams_[0].pipe.writer.get(), streams_[1].pipe.writer.get()},
                               .cpus = base::allowed_cpus(),
                               .signal_mask = {},
                               .open_files = {},
                               .watch_list = nothing.get()};
    ::sigemptyset(&launch.signal_mask);
    ::getrlimit(RLIMIT_NOFILE, &launch.open_files);
    process_.emplace(std::move(launch));
    exit_ = utils::FileDescriptor(static_cast<int>(::syscall(SYS_pidfd_open, process_->id(), 0)));
    for (Stream& stream : streams_) stream.pipe.writer = {};
}

ChildProcess::~ChildProcess() {
    if (ending()) {
        if (ending()->status() != 0) process_->signal(SIGKILL);  // kills the processes that it had started
        return;
    }
    process_->signal(SIGTERM);
    process_->signal(SIGCONT);
    for (const Clock::time_point end = Clock::now() + time_to_end; !ending() && Clock::now() < end;) {
        read_more(10ms, -1);
        for (Stream& stream : streams_) stream.taken = stream.text.size();
    }
    process_->signal(SIGKILL);
}

std::optional<ChildProcess::Line> ChildProcess::next_line(Clock::time_point deadline) {
    for (;;) {
        if (std::optional<Line> line = take_line()) return line;
        if (ending()) {
            if (reads_after_the_end_++ < most_reads_after_the_end && read_more(0ms, -1)) continue;
            for (Stream& stream : streams_) stream.pipe.reader = {};
            return take_line();
        }
        pollfd alarm{alarm_, POLLIN, 0};
        if (Clock::now() >= deadline || ::poll(&alarm, 1, 0) > 0) return std::nullopt;
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
        read_more(std::clamp(left, 0ms, exit_ ? 1000ms : 2ms), alarm_);
    }
}

std::optional<ChildProcess::Line> ChildProcess::take_line() {
    for (Stream& stream : streams_) {
        const std::string_view unread = std::string_view(stream.text).substr(stream.taken);
        const std::size_t end = unread.find('\n');
        const bool is_cut = unread.size() >= longest_line || (!stream.pipe.reader && !unread.empty());
        if (end == std::string::npos && !is_cut) continue;
        Line line{&stream == &streams_[1], std::string(unread.substr(0, end))};
        stream.taken += std::min(unread.size(), line.text.size() + 1);
        if (line.is_error) last_errors_.push_back(line.text.substr(0, 1000));
        if (last_errors_.size() > errors_kept) last_errors_.erase(last_errors_.begin());
        return line;
    }
    return std::nullopt;
}

bool ChildProcess::read_more(std::chrono::milliseconds timeout, int alarm) {
    std::array<pollfd, 4> watched = {{{streams_[0].pipe.reader.get(), POLLIN, 0},
                                      {streams_[1].pipe.reader.get(), POLLIN, 0},
                                      {exit_.get(), POLLIN, 0},
                                      {alarm, POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), static_cast<int>(timeout.count()));
    bool has_read = false;
    for (std::size_t index = 0; index < streams_.size(); ++index) {
        if (watched[index].revents == 0) continue;
        std::array<char, longest_line> buffer;
        const ssize_t count = TEMP_FAILURE_RETRY(::read(watched[index].fd, buffer.data(), buffer.size()));
        if (count <= 0) streams_[index].pipe.reader = {};
        streams_[index].text.erase(0, std::exchange(streams_[index].taken, 0));
        if (count > 0) streams_[index].text.append(buffer.data(), static_cast<std::size_t>(count));
        has_read = true;
    }
    return has_read;
}

std::string describe(const RankProcess::Ending& ending) {
    if (!ending.by_signal) return fmt::format("it exited with status {}", ending.number);
    return fmt::format("it was killed by signal {} ({})", ending.number, ::strsignal(ending.number));
}

}  // namespace tenon::tools
