#include "components/rcache/interval/events.hpp"

#include "utils/errno_text.hpp"
#include "utils/quiet_thread.hpp"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>

namespace tenon::interval {
namespace {

// Guards `instance` and its reference count. No other lock of Tenon's is taken under it. fork() holds it too, so that
// no child is created while the userfaultfd is being opened or closed.
constinit std::mutex instance_mutex;
constinit Events* instance = nullptr;

constinit std::atomic<std::uint64_t> fork_count = 0;

[[noreturn]] void throw_errno(const char* call, const char* advice = "") {
    const int error = errno;
    throw std::runtime_error(std::string(call) + ": " + utils::errno_text(error) +
                             (utils::is_shortage(error) ? "" : advice));
}

Range range_in(const uffd_msg& message) {
    if (message.event != UFFD_EVENT_REMAP) return {message.arg.remove.start, message.arg.remove.end};
    return {message.arg.remap.from, message.arg.remap.from + message.arg.remap.len};
}

}  // namespace

// A child of fork() closes the descriptor. If it kept that open after its parent had closed it, the parent's next
// munmap would wait for ever.
Events::Share Events::share() {
    const auto in_parent = [] {
        ++fork_count;
        instance_mutex.unlock();
    };
    const auto in_child = [] {
        if (Events* inherited = std::exchange(instance, nullptr)) inherited->descriptor_ = {};
        instance_mutex.unlock();
    };
    [[maybe_unused]] static const int once = ::pthread_atfork([] { instance_mutex.lock(); }, in_parent, in_child);
    const std::scoped_lock lock(instance_mutex);
    if (instance == nullptr) instance = new Events;
    ++instance->shares_;
    return Share(instance);
}

void Events::Release::operator()(Events* events) const noexcept {
    const std::scoped_lock lock(instance_mutex);
    if (events == instance && --events->shares_ == 0) delete std::exchange(instance, nullptr);
}

std::uint64_t Events::forks() { return fork_count; }

Events::Events() {
    try {
        start();
        self_test();
    } catch (...) {
        stop();
        throw;
    }
}

// Unprivileged processes need UFFD_USER_MODE_ONLY, but older kernels reject that flag, so both forms are tried.
void Events::start() {
    for (const int flag : {UFFD_USER_MODE_ONLY, 0}) {
        if (!descriptor_)
            descriptor_ =
                utils::FileDescriptor(static_cast<int>(::syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | flag)));
    }
    if (!descriptor_) throw_errno("userfaultfd", "; the kernel or the container must allow it");
    uffdio_api request{.api = UFFD_API,
                       .features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP,
                       .ioctls = 0};
    if (::ioctl(descriptor_.get(), UFFDIO_API, &request) != 0) throw_errno("userfaultfd's events");
    stop_event_ = utils::FileDescriptor(::eventfd(0, EFD_CLOEXEC));
    if (!stop_event_) throw_errno("eventfd");
    thread_ = utils::quiet_thread("tenon-rcache", [this] { read_events(); });
}

// Private memory is all that needs testing, since a Monitor watches no other. Write-protect mode came later for shared
// memory and for hugetlbfs, in Linux 5.19. Before that, `watch` fails for huge pages, and they are not cached.
void Events::self_test() const {
    {
        const utils::Mapping page(utils::page_size(), MAP_PRIVATE | MAP_ANONYMOUS);
        if (!page || !probe_) throw_errno("mmap");
        if (!watch(Range::of(page.data(), page.size())) || !watch(Range::of(probe_.data(), probe_.size())) ||
            is_change_under_way())
            throw_errno("userfaultfd's write-protect mode",
                        "; it needs Linux 5.7 on x86-64, and a later one on other CPUs");
        ::madvise(page.data(), page.size(), MADV_DONTNEED);
    }
    if (count_after(reads_begun()) != 2) throw std::runtime_error("userfaultfd does not report madvise and munmap");
}

void Events::stop() noexcept {
    if (!thread_.joinable()) return;
    ::eventfd_write(stop_event_.get(), 1);
    thread_.join();
}

// The thread closes the userfaultfd itself before it exits. An exiting thread discards its stack, which may be watched,
// and nobody would read that event. It closes by dup3, so that the descriptor's number stays in use until `descriptor_`
// is destroyed.
void Events::read_events() noexcept {
    std::array<pollfd, 2> both = {{{descriptor_.get(), POLLIN, 0}, {stop_event_.get(), POLLIN, 0}}};
    while (::poll(both.data(), both.size(), -1) < 0 || both[1].revents == 0) {
        ++begun_;
        if (uffd_msg message{}; ::read(descriptor_.get(), &message, sizeof message) == sizeof message) {
            Slot& slot = ring_.at(written_ % ring_.size());
            slot.begin = range_in(message).begin;
            slot.end = range_in(message).end;
            slot.is_unmapped = message.event != UFFD_EVENT_REMOVE;
            ++written_;
        }
        ++ended_;
    }
    ::dup3(stop_event_.get(), descriptor_.get(), O_CLOEXEC);
}

// Write-protect mode reports no page faults here, because no page is ever write-protected.
bool Events::watch(Range pages) const {
    uffdio_register request{
        .range = {pages.begin, pages.end - pages.begin}, .mode = UFFDIO_REGISTER_MODE_WP, .ioctls = 0};
    return ::ioctl(descriptor_.get(), UFFDIO_REGISTER, &request) == 0;
}

// The ioctl changes nothing, since `probe_` is watched but never touched. It fails with EAGAIN from before any watched
// page is unmapped until that event has been read.
bool Events::is_change_under_way() const {
    uffdio_writeprotect request{.range = {reinterpret_cast<std::uintptr_t>(probe_.data()), probe_.size()},
                                .mode = UFFDIO_WRITEPROTECT_MODE_DONTWAKE};
    return ::ioctl(descriptor_.get(), UFFDIO_WRITEPROTECT, &request) != 0;
}

std::uint64_t Events::count_after(std::uint64_t reads) const {
    while (ended_ < reads) std::this_thread::yield();
    return written_;
}

// The thread may be writing the slot of event `written_`, so the count is checked after the slot has been read.
std::optional<Events::Event> Events::at(std::uint64_t number) const {
    const Slot& slot = ring_.at(number % ring_.size());
    const Event event{{slot.begin, slot.end}, slot.is_unmapped};
    return written_ - number < ring_.size() ? std::optional(event) : std::nullopt;
}

}  // namespace tenon::interval
