#pragma once

#include "tools/run/output_forwarder.hpp"
#include "tools/run/run.hpp"
#include "tools/run/watchdog.hpp"

#include <array>

namespace tenon::tools {

/// Where all that a job prints goes, and the launcher's last word after it.
class JobOutput {
public:
    /// Throws UsageError if the folder for copies cannot be made.
    JobOutput(const RunOptions& options, const Watchdog& watchdog, const OutputForwarder::Hooks& hooks);

    /// Before `start`. These return the ends to write to.
    std::array<utils::FileDescriptor, 2> add_rank(int rank);
    utils::FileDescriptor add_diagnostics();

    void start();

    /// From any thread. The ranks then get SIGPIPE.
    [[nodiscard]] bool has_lost_reader() const {
        return output_.has_lost_reader() || separate_errors_.has_lost_reader();
    }

    /// From any thread. It grows while the readers read.
    [[nodiscard]] std::uint64_t bytes_written() const {
        return output_.bytes_written() + separate_errors_.bytes_written();
    }

    /// Once the ranks have ended. It waits for no reader. Returns why a file of --output-dir lacks bytes, or nothing.
    std::string complete_files();

    /// Returns `status`, or a failure if output was lost. It waits for the readers.
    int finish(int status, const std::string& message);

private:
    OutputForwarder& errors() { return has_one_stream_ ? output_ : separate_errors_; }
    void tell(const std::string& message);

    const Watchdog& watchdog_;
    bool is_xml_;
    bool is_one_file_;
    bool has_one_stream_;  // two threads that wrote to one file could mix their lines
    bool has_told_ = false;
    int kept_outputs_ = 0;  // by the watchdog
    std::optional<std::string> folder_;
    OutputForwarder output_;
    OutputForwarder separate_errors_;
};

}  // namespace tenon::tools
