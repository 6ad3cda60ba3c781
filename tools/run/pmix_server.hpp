#pragma once

#include "base/bootstrap/pmix_info.hpp"
#include "base/topology/machine.hpp"
#include "utils/environment.hpp"
#include "utils/file_descriptor.hpp"

#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace tenon::tools {

/// The PMIx server of one job on this machine. There is at most one in a process.
class PmixServer {
public:
    struct Abort {
        int status;
        std::string message;
    };

    /// What a rank has told the server. A script may run several programs in turn, so these are counts.
    struct Record {
        int started = 0;
        int finished = 0;
        std::optional<Abort> abort;
    };

    PmixServer(int ranks, const base::Machine& machine);
    PmixServer(const PmixServer&) = delete;
    PmixServer& operator=(const PmixServer&) = delete;
    ~PmixServer() = default;

    /// Adds what lets that rank find the server.
    void admit(int rank, utils::Environment& environment);

    /// PMIx 4.2 frees a record twice if its rank dies while connecting, and may then hang or crash when the server is
    /// destroyed. The process exits with this status if so.
    void set_exit_status(int status) { library_.exit_status = status; }

    /// Readable when the records have changed since they were last taken.
    [[nodiscard]] int news() const { return news_.get(); }
    [[nodiscard]] std::vector<Record> take_records();

private:
    struct Library {
        explicit Library(const base::Machine& machine);
        Library(const Library&) = delete;
        Library& operator=(const Library&) = delete;
        ~Library();

        base::PmixInfo directives;  // the library goes on using the topology in it
        int exit_status = 1;
    };

    template <class Change>
    static pmix_status_t note(const pmix_proc_t* process, void* server, Change change);

    void register_job(int ranks);

    std::string name_;
    utils::FileDescriptor news_;
    std::mutex mutex_;
    std::vector<Record> records_;
    Library library_;
};

}  // namespace tenon::tools
