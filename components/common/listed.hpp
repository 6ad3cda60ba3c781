#pragma once

#include <set>

namespace tenon::common {

/// A data member that keeps the object that contains it in a set, from construction to destruction. A rail uses that to
/// find the handles that it must close when it halts.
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
