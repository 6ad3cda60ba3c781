#pragma once

#include <set>

namespace tenon::common {

/// A member that keeps its owner in a set for as long as it lives.
template <class Owner>
class Listed {
public:
    Listed(std::set<Owner*>& list, Owner* owner) : list_(list), owner_(owner) { list.insert(owner); }
    Listed(const Listed&) = delete;
    Listed& operator=(const Listed&) = delete;
    ~Listed() { list_.erase(owner_); }

private:
    std::set<Owner*>& list_;
    Owner* owner_;
};

}  // namespace tenon::common
