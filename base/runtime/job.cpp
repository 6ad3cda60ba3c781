#include "base/runtime/job.hpp"

#include "utils/log.hpp"

#include <cstdio>
#include <cstdlib>
#include <iostream>

namespace tenon::base {

Job::~Job() {
    progress_thread_.reset();
    if (engine_) engine_->close();  // its timer thread uses parts that are destroyed before the engine
}

std::filesystem::path Job::path_in(std::string_view parameter) const {
    const std::string& path = parameters()[parameter].text;
    return path.empty() ? std::filesystem::path() : launch_folder_ / path;
}

void Job::abort(int status, const std::string& message) noexcept {
    exit_now(NodeControlBlock::Cause::aborted, (status & 0xff) == 0 ? EXIT_FAILURE : status,
             message.empty() ? "it gave no reason" : message);
}

void Job::end(int status) noexcept { exit_now(NodeControlBlock::Cause::ended, status, ""); }

// Records the failure for the other ranks, asks the launcher to end the job, and exits without running exit handlers.
// If a rank has already ended the job on purpose, that rank's status is used.
void Job::exit_now(NodeControlBlock::Cause cause, int status, const std::string& message) noexcept {
    std::cout.flush();
    std::clog.flush();
    std::fflush(nullptr);
    if (is_forked()) {
        if (!message.empty()) utils::report(message);
        ::_exit(status);
    }
    control_block_->raise(proc_info().rank, cause,
                          cause == NodeControlBlock::Cause::ended ? std::to_string(status) : message);
    failure_detector_->stop();
    const std::optional<NodeControlBlock::Failure> first = control_block_->failure();
    if (first && first->cause == NodeControlBlock::Cause::ended) {
        status = static_cast<int>(std::strtol(first->detail.c_str(), nullptr, 10));
        bootstrap_->abort(status, "");
    } else {
        if (first && first->cause != NodeControlBlock::Cause::stalled) bootstrap_->blame(first->rank);
        bootstrap_->abort(status, message);
    }
    ::_exit(status);
}

}  // namespace tenon::base
