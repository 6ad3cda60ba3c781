#include "tools/run/job_output.hpp"

#include "tools/exit_status.hpp"
#include "tools/run/rank_output.hpp"
#include "utils/log.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <filesystem>

namespace tenon::tools {
namespace {

// The whole machine has 4096 pseudo-terminals by default, and its logins need some.
constexpr int most_terminals = 256;

bool are_one_file(int first, int second) {
    struct stat one{};
    struct stat other{};
    return ::fstat(first, &one) == 0 && ::fstat(second, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

}  // namespace

JobOutput::JobOutput(const RunOptions& options, const Watchdog& watchdog, const OutputForwarder::Hooks& hooks)
    : watchdog_(watchdog),
      is_xml_(options.style.xml),
      is_one_file_(are_one_file(STDOUT_FILENO, STDERR_FILENO)),
      has_one_stream_(is_xml_ || is_one_file_),
      folder_(options.output_folder),
      output_(STDOUT_FILENO, options.style, hooks),
      separate_errors_(STDERR_FILENO, options.style, hooks) {
    std::error_code error;
    if (folder_) folder_ = std::filesystem::absolute(*folder_, error);  // a tool may name another working folder
    if (folder_ && !error) std::filesystem::create_directories(*folder_, error);
    if (error)
        throw UsageError(
            fmt::format("--output-dir: cannot make {}: {}", utils::quote(*options.output_folder), error.message()));
}

std::array<utils::FileDescriptor, 2> JobOutput::add_rank(int rank) {
    const auto add = [&](OutputForwarder& forwarder, Channel channel, const char* ending, RankOutput ends) {
        const int source = ends.reader.get();
        OutputStream& stream = forwarder.add({rank, channel}, std::move(ends.reader),
                                             folder_ ? fmt::format("{}/rank.{}.{}", *folder_, rank, ending) : "");
        if (stream.source_to_record() >= 0) {
            watchdog_.keep_output(source, stream.file());
            stream.share_source([this, number = kept_outputs_++] { watchdog_.forget_output(number); });
        }
        return std::move(ends.writer);
    };
    // Programs in any language write line by line to a terminal, so that a crash loses none of their lines.
    std::optional<RankOutput> terminal;
    if (rank < most_terminals && ::isatty(STDOUT_FILENO) != 0) terminal = RankOutput::terminal_like(STDOUT_FILENO);
    return {add(output_, Channel::output, "out", terminal ? std::move(*terminal) : RankOutput::pipe()),
            add(errors(), Channel::errors, "err", RankOutput::pipe())};
}

utils::FileDescriptor JobOutput::add_diagnostics() {
    RankOutput ends = RankOutput::pipe();
    errors().add({-1, Channel::diagnostics}, std::move(ends.reader));
    return std::move(ends.writer);
}

void JobOutput::start() {
    if (is_xml_) utils::write_all(STDOUT_FILENO, xml_opening);
    output_.start();
    if (!has_one_stream_) separate_errors_.start();
}

std::string JobOutput::complete_files() {
    const std::string first = output_.end_streams();
    const std::string second = separate_errors_.end_streams();
    return first.empty() ? second : first;
}

// The message comes after the ranks' standard error. It does not wait for the reader of a separate standard output.
int JobOutput::finish(int status, const std::string& message) {
    const std::string lost_errors = errors().finish();
    if (!message.empty()) tell(message);
    std::string why_lost = output_.finish();
    if (why_lost.empty()) why_lost = lost_errors;
    if (!why_lost.empty() && status == success) status = failure;
    if (is_xml_ && !utils::write_all(STDOUT_FILENO, xml_closing(status, message)) && errno != EPIPE)
        why_lost = utils::errno_text();
    if (why_lost.empty()) return status;
    tell("some of the job's output is lost: " + why_lost);
    return status == success ? failure : status;
}

void JobOutput::tell(const std::string& message) {
    if (is_xml_ && is_one_file_) return;
    if (!std::exchange(has_told_, true) && errors().is_inside_line()) utils::write_all(STDERR_FILENO, "\n");
    utils::report(message);
}

}  // namespace tenon::tools
