#include "base/tasks/stand_ins.hpp"

#include "utils/quiet_thread.hpp"

namespace tenon::base {
namespace {

thread_local std::size_t own_stand_in = 0;  // the index of the stand-in that this thread asks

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
    return working_ == 0;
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
    while (true) {
        changed_.wait(lock, [&] { return self.is_wanted || is_stopped_; });
        if (is_stopped_) return;
        self.is_wanted = false;
        ++working_;
        lock.unlock();
        help_();
        lock.lock();
        --working_;
    }
}

}  // namespace tenon::base
