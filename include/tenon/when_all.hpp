// when_all combines several futures into one, which is ready when all of them are, even if some have failed. It then
// holds the first exception, in the order of the futures. Any others are reported on standard error.
#pragma once

#include <tenon/future.hpp>

#include <exception>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace tenon {
namespace detail {

template <class T>
using ValueOf = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

class FirstError {
public:
    /// Only inside a catch block.
    void keep_current() noexcept {
        if (error_) return report_further_error(std::current_exception());
        error_ = std::current_exception();
    }
    void rethrow() const {
        if (error_) std::rethrow_exception(error_);
    }

private:
    std::exception_ptr error_;
};

template <class T>
Future<void> collect(Future<T> future, std::optional<ValueOf<T>>& value) {
    if constexpr (std::is_void_v<T>) {
        co_await future;
        value.emplace();
    } else {
        T result = co_await future;
        value.emplace(std::move(result));
    }
}

}  // namespace detail

/// For futures without results. With no futures, it is ready at once.
inline Future<void> when_all(std::vector<Future<void>> futures) {
    detail::FirstError error;
    for (Future<void>& future : futures) {
        try {
            co_await future;
        } catch (...) {
            error.keep_current();
        }
    }
    error.rethrow();
}

/// The results, in the order of the futures.
template <class T>
Future<std::vector<T>> when_all(std::vector<Future<T>> futures) {
    std::vector<T> values;
    values.reserve(futures.size());
    detail::FirstError error;
    for (Future<T>& future : futures) {
        try {
            T value = co_await future;
            values.push_back(std::move(value));
        } catch (...) {
            error.keep_current();
        }
    }
    error.rethrow();
    co_return std::move(values);
}

/// The same for futures of any types. A Future<void> gives a std::monostate.
template <class... Types>
Future<std::tuple<detail::ValueOf<Types>...>> when_all(Future<Types>... futures) {
    std::tuple<std::optional<detail::ValueOf<Types>>...> values;
    std::vector<Future<void>> collected;
    std::apply([&](auto&... value) { (collected.push_back(detail::collect(std::move(futures), value)), ...); }, values);
    Future<void> all = when_all(std::move(collected));
    co_await all;
    co_return std::apply(
        [](auto&... value) { return std::tuple<detail::ValueOf<Types>...>(std::move(value).value()...); }, values);
}

}  // namespace tenon
