#include "base/tasks/stand_ins.hpp"

#include "utils/quiet_thread.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <string>

namespace tenon::base {
namespace {

thread_local std::size_t own_stand_in = 0;  // the index of the stand-in that this thread asks

// Mutexes and condition variables sleep in the futex system call.
bool sleeps_on_lock(pid_t thread) {
    long call = -1;
    std::ifstream("/proc/self/task/" + std::to_string(thread) + "/syscall") >> call;
    return call == SYS_futex;
}

}  // namespace

void StandIns::request() {
    const std::scoped_lock lock(mutex_);
    if (is_stopped_) return;
    if (all_.size() <= own_stand_in) all_.resize(own_stand_in + 1);
    StandIn& stand_in = all_[own_stand_in];
    if (!stand_in.thread.joinable()) {
        stand_in.thread = utils::quiet_thread("tenon-stand-in", [this, &stand_in, next = own_stand_in + 1] {
            own_stand_in = next;
            serve(stand_in);
        });
    }
    if (!std::exchange(stand_in.is_wanted, true)) changed_.notify_all();
}

bool StandIns::are_idle() {
    const std::scoped_lock lock(mutex_);
    return std::ranges::none_of(
        all_, [this](const StandIn& one) { return (one.is_wanted && !is_stopped_) || one.is_working; });
}

bool StandIns::wait_unless_blocked() {
    using namespace std::chrono_literals;
    const auto deadline = std::chrono::steady_clock::now() + 10s;
    std::unique_lock lock(mutex_);
    if (is_stopped_) return true;
    const StandIn& stand_in = all_.at(own_stand_in);
    const auto is_done = [&] { return is_stopped_ || (!stand_in.is_wanted && !stand_in.is_working); };
    for (int sightings = 0; !changed_.wait_for(lock, 1ms, is_done);) {
        const pid_t id = stand_in.is_working ? stand_in.id : 0;
        lock.unlock();
        sightings = id != 0 && sleeps_on_lock(id) ? sightings + 1 : 0;
        lock.lock();
        if (sightings == 10 || std::chrono::steady_clock::now() > deadline) return false;
    }
    return true;
}

void StandIns::stop() {
    {
        const std::scoped_lock lock(mutex_);
        is_stopped_ = true;
    }
    changed_.notify_all();
    for (StandIn& stand_in : all_) {
        if (stand_in.thread.joinable()) stand_in.thread.join();
    }
}

void StandIns::serve(StandIn& self) {
    std::unique_lock lock(mutex_);
    self.id = ::gettid();
    while (true) {
        changed_.wait(lock, [&] { return self.is_wanted || is_stopped_; });
        if (is_stopped_) return;
        self.is_wanted = false;
        self.is_working = true;
        lock.unlock();
        help_();
        lock.lock();
        self.is_working = false;
        changed_.notify_all();
    }
}

}  // namespace tenon::base
