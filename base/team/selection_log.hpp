#pragma once

#include "framework/selection.hpp"
#include "utils/log.hpp"

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace tenon::base {

/// Records which components the job and its teams have chosen on this rank. Any thread may call it.
class SelectionLog {
public:
    struct Record {
        std::map<std::string, std::set<std::string>> components;  ///< by framework
        std::map<std::string, int> fallbacks;                     ///< how often each fallback was taken
    };

    void add(const framework::Selection& selection, const std::vector<std::string>& fallbacks) {
        const std::scoped_lock lock(mutex_);
        for (const std::string& name : selection.chosen()) record_.components[selection.framework().name].insert(name);
        for (const std::string& fallback : fallbacks) ++record_.fallbacks[fallback];
        for (const std::string& fallback : selection.quiet_fallbacks()) ++record_.fallbacks[fallback];
    }

    /// Prints a message about a choice, unless this process has printed the same one before.
    void report_once(const std::string& message) {
        const std::scoped_lock lock(mutex_);
        if (reported_.insert(message).second) utils::report(message);
    }

    [[nodiscard]] Record record() const {
        const std::scoped_lock lock(mutex_);
        return record_;
    }

private:
    mutable std::mutex mutex_;  // guards the two below; no other lock is taken under it
    Record record_;
    std::set<std::string> reported_;
};

}  // namespace tenon::base
