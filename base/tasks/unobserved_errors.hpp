#pragma once

#include <cstdint>
#include <exception>
#include <map>
#include <mutex>

namespace tenon::base {

/// The exceptions that lie in futures. One that nobody takes out is reported when its future goes, and at the latest at
/// the shutdown. Past the first few, they are only counted.
class UnobservedErrors {
public:
    /// Returns false after `close`. `source` is a literal: "a task".
    bool add(const void* future, const char* source, const std::exception_ptr& error) noexcept;
    void remove(const void* future, bool is_collected) noexcept;

    /// For one that is in no future.
    void report(const char* source, const std::exception_ptr& error) noexcept;

    void close() noexcept;

private:
    struct Entry {
        const char* source;
        std::exception_ptr error;
    };

    void report_locked(const Entry& entry) noexcept;

    std::mutex mutex_;
    std::map<const void*, Entry> entries_;
    std::uint64_t lost_ = 0;
    bool has_lost_disagreement_ = false;
    bool is_closed_ = false;
};

}  // namespace tenon::base
