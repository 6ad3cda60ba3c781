#pragma once

#include <cstddef>
#include <deque>

namespace tenon::framework {

/// Owns the stand-ins that a validator gives a component in place of the host's own structures. One that has been
/// retired is not used again for a long time, so that a late or repeated use of it is recognised. It takes no lock.
template <class T>
class Quarantine {
public:
    T& take() {
        if (retired_.size() < least_retired) return all_.emplace_back();
        T& oldest = *retired_.front();
        retired_.pop_front();
        return oldest;
    }

    void retire(T& one) { retired_.push_back(&one); }

private:
    static constexpr std::size_t least_retired = 1 << 16;

    std::deque<T> all_;
    std::deque<T*> retired_;
};

}  // namespace tenon::framework
