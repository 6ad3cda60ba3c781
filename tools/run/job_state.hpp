#pragma once

#include "tools/run/rank_process.hpp"
#include "utils/errno_text.hpp"
#include "utils/file_descriptor.hpp"

#include <tenon/error.hpp>

#include <sys/eventfd.h>

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace tenon::tools {

/// The launcher's record of its job. PMIx's thread and the main thread both change it. Each change wakes the main
/// thread through an eventfd.
class JobState {
public:
    struct Abort {
        int status;
        std::string message;
    };

    struct Rank {
        pid_t process = 0;
        int started = 0;        ///< calls of PMIx_Init; a script may run several programs in turn
        int finished = 0;       ///< calls of PMIx_Finalize
        bool is_held = false;   ///< --stop-in-init holds it until a tool releases it
        bool is_ready = false;  ///< it has reached the point in PMIx_Init where it waits
        std::optional<Abort> abort = {};
        std::optional<RankProcess::Ending> ending = {};
    };

    struct Program {
        std::string name;
        int ranks;
    };

    struct Job {
        std::string name;
        std::vector<Program> programs = {};  ///< in the order of their ranks
        std::vector<Rank> ranks = {};        ///< empty until the job is registered with PMIx
        std::optional<int> blamed =
            {};  ///< the first rank that another has reported as failed, or `stalled_job`; see Bootstrap::blame
    };

    explicit JobState(std::string name) : job_{.name = std::move(name)} {
        if (!wakeup_) throw Error("cannot make an eventfd: " + utils::errno_text());
    }

    /// The job's PMIx namespace. It never changes, so it needs no lock.
    [[nodiscard]] const std::string& name() const { return job_.name; }

    /// Calls `change(job)` under the lock, and wakes the main thread.
    template <class Change>
    void change(Change change) {
        const std::scoped_lock lock(mutex_);
        change(job_);
        announce();
    }

    [[nodiscard]] Job read() const {
        const std::scoped_lock lock(mutex_);
        return job_;
    }

    /// A descriptor to poll. It is readable from an `announce` or a `change` until the next `take`.
    [[nodiscard]] int wakeup() const { return wakeup_.get(); }
    void announce() const { ::eventfd_write(wakeup_.get(), 1); }

    /// Defers a function to the main thread's next `take`. PMIx hangs if some of its requests are answered on its own
    /// thread.
    void defer(std::function<void()> action) {
        change([&](Job&) { deferred_.push_back(std::move(action)); });
    }

    /// Resets the descriptor, runs the deferred functions without the lock, and returns a copy of the state. Only the
    /// main thread calls it.
    [[nodiscard]] Job take() {
        eventfd_t changes = 0;
        ::eventfd_read(wakeup_.get(), &changes);
        std::unique_lock lock(mutex_);
        const std::vector<std::function<void()>> deferred = std::exchange(deferred_, {});
        lock.unlock();
        for (const auto& action : deferred) action();
        return read();
    }

private:
    utils::FileDescriptor wakeup_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    /// Guards the two members below. No other lock of the launcher is taken under it. ToolServer::note_ready sends PMIx
    /// events while it holds this lock, which is safe because sending does not wait.
    mutable std::mutex mutex_;
    Job job_;
    std::vector<std::function<void()>> deferred_;
};

}  // namespace tenon::tools
