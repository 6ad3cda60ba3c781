#pragma once

#include "framework/selection.hpp"

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace tenon::base {

/// What this rank's job and teams have chosen so far. Any thread may call it.
class Choices {
public:
    struct Record {
        std::map<std::string, std::set<std::string>> components;  ///< by framework
        std::map<std::string, int> fallbacks;                     ///< and how often each was taken
    };

    void add(const framework::Selection& selection, const std::vector<std::string>& fallbacks) {
        const std::scoped_lock lock(mutex_);
        for (const std::string& name : selection.chosen()) record_.components[selection.framework().name].insert(name);
        for (const std::string& fallback : fallbacks) ++record_.fallbacks[fallback];
    }

    [[nodiscard]] Record record() const {
        const std::scoped_lock lock(mutex_);
        return record_;
    }

private:
    mutable std::mutex mutex_;
    Record record_;
};

}  // namespace tenon::base
