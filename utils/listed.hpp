#pragma once

#include <set>

namespace tenon::utils {

/// A base that keeps a T in a set for as long as it lives.
template <class T>
class Listed {
public:
    using List = std::set<Listed*>;

    explicit Listed(List& list) : list_(list) { list.insert(this); }
    Listed(const Listed&) = delete;
    Listed& operator=(const Listed&) = delete;
    ~Listed() { list_.erase(this); }

    T& whole() { return static_cast<T&>(*this); }

private:
    List& list_;
};

}  // namespace tenon::utils
