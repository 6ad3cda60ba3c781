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

/// What the launcher knows of its job. PMIx's thread and the supervisor both write it.
class JobState {
public:
    struct Abort {
        int status;
        std::string message;
    };

    struct Rank {
        pid_t process = 0;
        int started = 0;  ///< a script may run several programs in turn, so these two are counts
        int finished = 0;
        bool is_held = false;   ///< until a tool lets it go
        bool is_ready = false;  ///< it has come to where it is held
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
        std::vector<Rank> ranks = {};        ///< none until it has been ordered
        std::optional<int> blamed =
            {};  ///< the first word of a rank on whose failure it leaves for; see Bootstrap::blame
    };

    explicit JobState(std::string name) : job_{.name = std::move(name)} {
        if (!news_) throw Error("cannot make an eventfd: " + utils::errno_text());
    }

    /// It never changes.
    [[nodiscard]] const std::string& name() const { return job_.name; }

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

    /// Readable from an `announce` or a change until the next `take`.
    [[nodiscard]] int news() const { return news_.get(); }
    void announce() const { ::eventfd_write(news_.get(), 1); }

    /// Has the next `take` do that. PMIx hangs if its own thread answers some of its requests.
    void leave_for_reader(std::function<void()> chore) {
        change([&](Job&) { chores_.push_back(std::move(chore)); });
    }

    [[nodiscard]] Job take() {
        eventfd_t changes = 0;
        ::eventfd_read(news_.get(), &changes);
        std::unique_lock lock(mutex_);
        const std::vector<std::function<void()>> chores = std::exchange(chores_, {});
        lock.unlock();
        for (const auto& chore : chores) chore();
        return read();
    }

private:
    utils::FileDescriptor news_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    mutable std::mutex mutex_;
    Job job_;
    std::vector<std::function<void()>> chores_;
};

}  // namespace tenon::tools
