#pragma once

#include "utils/spin_lock.hpp"

#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

namespace tenon::base {

/// What this rank's threads have spent their time on. It exists only under `trace_file`.
class Trace {
public:
    /// `overlapped` is a collective that no thread blocks in.
    enum class Category : std::uint8_t { task, wait, collective, overlapped };

    /// Of named collectives.
    struct Chunk {
        std::vector<std::string> names;
        std::size_t bytes;
        bool is_compressed;
    };

    struct Event {
        const char* name;  ///< a literal
        Category category;
        std::uint64_t team = 0;    ///< of a collective
        std::uint64_t number = 0;  ///< of that call in its team
        std::int64_t begin = 0;    ///< by `now`
        std::int64_t end = 0;
        int thread = 0;  ///< the kernel's number
        int worker = 0;
        std::shared_ptr<const Chunk> chunk = nullptr;
    };

    /// An event that lasts for a scope. With no trace it costs two branches.
    class Span {
    public:
        Span(Trace* trace, Category category, const char* name) noexcept : trace_(trace) {
            if (trace != nullptr) [[unlikely]]
                begin(category, name);
        }
        Span(const Span&) = delete;
        Span& operator=(const Span&) = delete;
        ~Span() {
            if (trace_ != nullptr) [[unlikely]]
                trace_->record({.name = name_, .category = category_, .begin = begin_});
        }

    private:
        void begin(Category category, const char* name) noexcept {
            category_ = category;
            name_ = name;
            begin_ = trace_->now();
        }

        Trace* trace_;
        Category category_ = Category::task;
        const char* name_ = nullptr;
        std::int64_t begin_ = 0;
    };

    explicit Trace(std::size_t limit);

    /// Nanoseconds by the wall clock, which nodes have in common, but without its jumps.
    [[nodiscard]] std::int64_t now() const noexcept;

    /// It has ended just now, on this thread.
    void record(Event event) noexcept;

    struct Record {
        std::deque<Event> events;
        std::uint64_t dropped = 0;  ///< beyond the limit
    };
    Record take();

private:
    std::size_t limit_;
    std::chrono::nanoseconds offset_;
    utils::SpinLock lock_;
    Record record_;
};

}  // namespace tenon::base
