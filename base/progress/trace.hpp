#pragma once

#include "utils/spin_lock.hpp"

#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

namespace tenon::base {

/// Records what this rank's threads spend their time on. It exists only if the parameter `trace_file` is set.
class Trace {
public:
    /// `overlapped` is a collective that no thread blocks in.
    enum class Category : std::uint8_t { task, wait, collective, overlapped };

    /// A task that has been suspended has a track of its own, numbered from here. No thread's id is that high.
    static constexpr int first_track_of_fibers = 1 << 22;

    /// One chunk of named collectives.
    struct Chunk {
        std::vector<std::string> names;
        std::size_t bytes;
        bool is_compressed;
    };

    struct Event {
        const char* name;  ///< a literal
        Category category;
        std::uint64_t team = 0;    ///< of a collective
        std::uint64_t number = 0;  ///< the collective's sequence number in its team
        std::int64_t begin = 0;    ///< as `now` gives it
        std::int64_t end = 0;
        int thread = 0;  ///< the kernel's thread id, or a fiber's track
        int worker = 0;
        std::shared_ptr<const Chunk> chunk = nullptr;
    };

    /// Records an event that lasts as long as a scope. If `trace` is null, it costs two branches.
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

    /// Nanoseconds of wall-clock time, so that nodes can be compared. It is the steady clock plus an offset taken at
    /// construction, so it never jumps.
    [[nodiscard]] std::int64_t now() const noexcept;

    /// Records an event that has just ended on the calling thread.
    void record(Event event) noexcept;

    struct Record {
        std::deque<Event> events;
        std::uint64_t dropped = 0;  ///< beyond the limit
    };
    Record take();

private:
    std::size_t limit_;
    std::chrono::nanoseconds offset_;
    utils::SpinLock lock_;  // guards `record_` and `limit_`; no other lock is taken under it
    Record record_;
};

}  // namespace tenon::base
