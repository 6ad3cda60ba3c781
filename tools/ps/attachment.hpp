#pragma once

#include "base/bootstrap/pmix_info.hpp"

#include <filesystem>
#include <set>

namespace tenon::tools {

/// This process's connection, as a PMIx tool, to one launcher. Its calls have no time limit.
class Attachment {
public:
    struct Process {
        int rank;
        std::string host;
        std::string program;
        pid_t id;
        pmix_proc_state_t state;
    };

    /// `contact` is the launcher's rendezvous file. Throws Error.
    explicit Attachment(const std::filesystem::path& contact);
    Attachment(const Attachment&) = delete;
    Attachment& operator=(const Attachment&) = delete;
    ~Attachment();

    [[nodiscard]] std::vector<std::string> jobs() const;

    /// Returns the job's processes, sorted by rank. The list is empty if the launcher has no table for that job.
    [[nodiscard]] std::vector<Process> processes_of(const std::string& job) const;

    /// Whether the job's launcher can say which ranks --stop-in-init holds. Only `tenon run` can.
    [[nodiscard]] static bool knows_held_ranks(const std::string& job) { return job.starts_with("tenon."); }
    [[nodiscard]] std::set<int> held_ranks_of(const std::string& job) const;

    void release(const std::string& job) const;

private:
    pmix_proc_t self_{};
};

}  // namespace tenon::tools
