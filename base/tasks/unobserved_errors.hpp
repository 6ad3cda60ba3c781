#pragma once

#include <cstdint>
#include <exception>
#include <map>
#include <mutex>

namespace tenon::base {

/// Tracks the exceptions that are stored in futures. One that the program never retrieves is printed when its future is
/// destroyed, or at the latest at the shutdown. After the first few, they are only counted.
class UnobservedErrors {
public:
    /// Returns false if the exception is not tracked, as after `close`. `source` is a string literal, such as "a task".
    bool add(const void* future, const char* source, const std::exception_ptr& error) noexcept;
    void remove(const void* future, bool is_collected) noexcept;

    /// Reports an exception that is stored in no future.
    void report(const char* source, const std::exception_ptr& error) noexcept;

    void close() noexcept;

private:
    struct Entry {
        const char* source;
        std::exception_ptr error;
    };

    void report_locked(const Entry& entry) noexcept;

    std::mutex mutex_;  // guards the members below; held while an exception is printed
    std::map<const void*, Entry> entries_;
    std::uint64_t lost_ = 0;
    bool has_failed_job_ = false;
    bool is_closed_ = false;
};

}  // namespace tenon::base
