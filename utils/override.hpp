#pragma once

#include <type_traits>
#include <utility>

namespace tenon::utils {

/// Sets a variable, and restores its old value at the end of the scope.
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

}  // namespace tenon::utils
