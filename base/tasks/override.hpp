#pragma once

#include <type_traits>
#include <utility>

namespace tenon::base {

/// Gives a variable a value for a scope.
template <class T>
class Override {
public:
    Override(T& variable, std::type_identity_t<T> value) noexcept
        : variable_(variable), before_(std::exchange(variable, value)) {}
    Override(const Override&) = delete;
    Override& operator=(const Override&) = delete;
    ~Override() { variable_ = before_; }

private:
    T& variable_;
    T before_;
};

}  // namespace tenon::base
