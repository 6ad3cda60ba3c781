#include "components/rcache/interval/monitor.hpp"

#include "utils/quiet_thread.hpp"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <mutex>
#include <string>
#include <system_error>

namespace tenon::interval {
namespace {

// If a child kept the descriptor after its parent had closed it, the parent's next munmap would wait for ever.
constinit std::array<std::atomic<int>, 64> descriptors_plus_one{};

constinit std::mutex forking;  // no child is made between opening a descriptor and listing it

void close_in_child() {
    for (std::atomic<int>& entry : descriptors_plus_one) {
        if (const int number = entry.exchange(0); number != 0) ::close(number - 1);
    }
    forking.unlock();
}

std::atomic<int>& enlist(int descriptor) {
    for (std::atomic<int>& entry : descriptors_plus_one) {
        if (int vacant = 0; entry.compare_exchange_strong(vacant, descriptor + 1)) return entry;
    }
    throw std::runtime_error("the process has 64 caches already");
}

[[noreturn]] void throw_errno(const char* call) { throw std::system_error(errno, std::generic_category(), call); }

Range range_in(const uffd_msg& message) {
    if (message.event != UFFD_EVENT_REMAP) return {message.arg.remove.start, message.arg.remove.end};
    return {message.arg.remap.from, message.arg.remap.from + message.arg.remap.len};
}

/// The range, widened to the mappings that it touches.
Range mappings_around(Range range) {
    std::ifstream maps("/proc/self/maps");
    Range whole = range;
    for (std::string line; std::getline(maps, line);) {
        Range one{};
        const char* const last = line.data() + line.size();
        const char* const dash = std::from_chars(line.data(), last, one.begin, 16).ptr;
        if (dash == last || one.begin >= range.end) break;
        std::from_chars(dash + 1, last, one.end, 16);
        if (one.end > range.begin) whole = {std::min(whole.begin, one.begin), std::max(whole.end, one.end)};
    }
    return whole;
}

}  // namespace

Monitor::Monitor() {
    try {
        start();
        try_out();
    } catch (...) {
        stop();
        throw;
    }
}

Monitor::~Monitor() { stop(); }

// Only root may do without the flag, and older kernels do not know it.
void Monitor::start() {
    [[maybe_unused]] static const int once =
        ::pthread_atfork([] { forking.lock(); }, [] { forking.unlock(); }, close_in_child);
    std::unique_lock lock(forking);
    for (const int flag : {UFFD_USER_MODE_ONLY, 0}) {
        if (!events_)
            events_ =
                utils::FileDescriptor(static_cast<int>(::syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | flag)));
    }
    if (!events_) throw_errno("userfaultfd");
    entry_ = &enlist(events_.get());
    lock.unlock();
    uffdio_api wishes{.api = UFFD_API,
                      .features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP,
                      .ioctls = 0};
    if (::ioctl(events_.get(), UFFDIO_API, &wishes) != 0) throw_errno("userfaultfd's events");
    alarm_ = utils::FileDescriptor(::eventfd(0, EFD_CLOEXEC));
    if (!alarm_) throw_errno("eventfd");
    thread_ = utils::quiet_thread("tenon-rcache", [this] { read_events(); });
}

void Monitor::try_out() {
    int seen = 0;
    const auto count = [&](Range /*range*/, bool /*is_unmapped*/) { ++seen; };
    {
        const utils::Mapping page(utils::page_size(), MAP_PRIVATE | MAP_ANONYMOUS);
        if (!page || !probe_) throw_errno("mmap");
        if (!add(Range::of(page.data(), page.size())) || !add(Range::of(probe_.data(), probe_.size())) ||
            is_change_under_way())
            throw_errno("userfaultfd's write-protect mode");
        ::madvise(page.data(), page.size(), MADV_DONTNEED);
    }
    collect(count);
    if (seen != 2) throw std::runtime_error("userfaultfd does not report madvise and munmap");
}

void Monitor::stop() noexcept {
    if (thread_.joinable()) {
        ::eventfd_write(alarm_.get(), 1);
        thread_.join();
    }
    if (entry_ != nullptr) *entry_ = 0;
}

// It ends the watch itself, since a thread that ends discards its stack, which may be watched. The descriptor's number
// stays taken for as long as it is listed.
void Monitor::read_events() noexcept {
    std::array<pollfd, 2> both = {{{events_.get(), POLLIN, 0}, {alarm_.get(), POLLIN, 0}}};
    while (::poll(both.data(), both.size(), -1) < 0 || both[1].revents == 0) {
        ++begun_;
        for (uffd_msg message{}; ::read(events_.get(), &message, sizeof message) == sizeof message;) {
            const std::uint64_t next = written_.load(std::memory_order_relaxed);
            if (next - taken_.load(std::memory_order_acquire) == ring_.size()) {
                has_overflowed_ = true;
                continue;
            }
            ring_.at(next % ring_.size()) = {range_in(message), message.event != UFFD_EVENT_REMOVE};
            written_.store(next + 1, std::memory_order_release);
        }
        ++ended_;
    }
    ::dup3(alarm_.get(), events_.get(), O_CLOEXEC);
}

// In this mode no fault is ever reported, because no page is ever protected.
bool Monitor::add(Range pages) const {
    uffdio_register wishes{
        .range = {pages.begin, pages.end - pages.begin}, .mode = UFFDIO_REGISTER_MODE_WP, .ioctls = 0};
    return ::ioctl(events_.get(), UFFDIO_REGISTER, &wishes) == 0;
}

// To watch part of a mapping would split it. That counts against the process's limit of mappings, and fails the
// program's mremap of the whole.
bool Monitor::watch(Range range) {
    const Range pages{utils::round_down(range.begin, probe_.size()), utils::round_up(range.end, probe_.size())};
    const auto after = whole_.upper_bound(pages.begin);
    if (after != whole_.begin() && std::prev(after)->second >= pages.end) return add(pages);
    const Range around = mappings_around(pages);
    if (!add(around)) return false;
    whole_.erase(whole_.lower_bound(around.begin), whole_.lower_bound(around.end));
    whole_.emplace(around.begin, around.end);
    return true;
}

// The call fails with EAGAIN from before any watched page is unmapped until that event has been read.
bool Monitor::is_change_under_way() const {
    uffdio_writeprotect wishes{.range = {reinterpret_cast<std::uintptr_t>(probe_.data()), probe_.size()},
                               .mode = UFFDIO_WRITEPROTECT_MODE_DONTWAKE};
    return ::ioctl(events_.get(), UFFDIO_WRITEPROTECT, &wishes) != 0;
}

void Monitor::collect(const std::function<void(Range, bool)>& forget) {
    const std::uint64_t begun = begun_;
    while (ended_ < begun) std::this_thread::yield();
    const auto take = [&](const Event& event) {
        forget(event.range, event.is_unmapped);
        if (!event.is_unmapped) return;
        auto first = whole_.upper_bound(event.range.begin);
        if (first != whole_.begin() && std::prev(first)->second > event.range.begin) --first;
        whole_.erase(first, whole_.lower_bound(event.range.end));
    };
    for (const std::uint64_t last = written_.load(std::memory_order_acquire); taken_ != last; ++taken_)
        take(ring_.at(taken_ % ring_.size()));
    if (has_overflowed_.exchange(false)) take({{0, UINTPTR_MAX}, true});
    collected_.store(begun, std::memory_order_release);
}

}  // namespace tenon::interval
