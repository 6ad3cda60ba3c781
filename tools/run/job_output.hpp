#pragma once

#include "tools/run/output_forwarder.hpp"
#include "tools/run/run.hpp"
#include "tools/run/watchdog.hpp"

#include <array>

namespace tenon::tools {

/// Routes the output of all ranks to the launcher's standard output and error, and to --output-dir. At the end it
/// prints the launcher's own final message. A "reader" is whatever consumes the launcher's output.
class JobOutput {
public:
    /// Throws UsageError if the folder of --output-dir cannot be made.
    JobOutput(const RunOptions& options, const Watchdog& watchdog, const OutputForwarder::Hooks& hooks);

    /// These return the descriptors to write to; for a rank, its standard output and error. Call them before `start`.
    std::array<utils::FileDescriptor, 2> add_rank(int rank);
    utils::FileDescriptor add_diagnostics();

    void start();

    /// Whether a write to a reader has failed. Ranks that write again then get SIGPIPE. Any thread may call it.
    [[nodiscard]] bool has_lost_reader() const {
        return output_.has_lost_reader() || separate_errors_.has_lost_reader();
    }

    /// Grows as long as the readers keep reading. Any thread may call it.
    [[nodiscard]] std::uint64_t bytes_written() const {
        return output_.bytes_written() + separate_errors_.bytes_written();
    }

    /// Completes the files of --output-dir, without waiting for the readers. Call it after the ranks have ended.
    /// Returns an error message if a file is incomplete, or else an empty string.
    std::string complete_files();

    /// Waits until the readers have taken all output, and prints `message`. Returns `status`, or a failure if the job
    /// succeeded but output was lost.
    int finish(int status, const std::string& message);

private:
    OutputForwarder& errors() { return has_one_stream_ ? output_ : separate_errors_; }
    void tell(const std::string& message);

    const Watchdog& watchdog_;
    bool is_xml_;
    bool is_one_file_;
    bool has_one_stream_;  // one forwarder serves both, since two threads could mix their lines in one file
    bool has_told_ = false;
    int kept_outputs_ = 0;  // the number of streams that the watchdog has a copy of
    std::optional<std::string> folder_;
    OutputForwarder output_;
    OutputForwarder separate_errors_;
};

}  // namespace tenon::tools
