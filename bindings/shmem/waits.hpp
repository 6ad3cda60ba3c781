// Waits for, and tests of, a PE's own symmetric variables.
#pragma once

#include "bindings/shmem/access.hpp"

#include <algorithm>
#include <random>

namespace tenon::shmem {

inline constexpr std::size_t no_index = SIZE_MAX;

/// The wait set of a wait or test routine: the variables, the `status` mask that excludes some, and the comparison. `V`
/// is T, or a pointer to one comparison value for each variable.
template <class T, class V>
class WaitSet {
public:
    WaitSet(const char* argument, T* ivars, std::size_t nelems, const int* status, int cmp, V values)
        : ivars_(ivars), count_(nelems), status_(status), cmp_(cmp), values_(values) {
        std::ignore = memory().in_heap(argument, ivars, bytes_in(nelems, sizeof(T)));
        if (nelems != 0) check_alignment(argument, ivars, sizeof(T));
        if (cmp < SHMEM_CMP_EQ || cmp > SHMEM_CMP_LE) throw_not("cmp", cmp, "a SHMEM_CMP_ constant");
        if constexpr (std::is_pointer_v<V>) {
            if (nelems != 0) not_null("cmp_values", values);
        }
    }

    [[nodiscard]] bool is_empty() const {
        return count_ == 0 || (status_ != nullptr && std::none_of(status_, status_ + count_, std::logical_not()));
    }

    [[nodiscard]] bool holds(std::size_t index, T value) const {
        T other{};
        if constexpr (std::is_pointer_v<V>) {
            other = values_[index];
        } else {
            other = values_;
        }
        switch (cmp_) {
            case SHMEM_CMP_EQ: return value == other;
            case SHMEM_CMP_NE: return value != other;
            case SHMEM_CMP_GT: return value > other;
            case SHMEM_CMP_GE: return value >= other;
            case SHMEM_CMP_LT: return value < other;
            default: return value <= other;
        }
    }

    /// The index of the first included variable, from `index` on, that fails the comparison, or `no_index`.
    [[nodiscard]] std::size_t first_failing(std::size_t index) const {
        while (index < count_ && (!is_included(index) || holds(index, load(ivars_ + index)))) ++index;
        return index < count_ ? index : no_index;
    }

    /// The index of any variable that passes, or `no_index`. The search starts at random, so that none is starved.
    [[nodiscard]] std::size_t any() const {
        thread_local std::minstd_rand random;
        for (std::size_t left = count_, index = count_ > 1 ? random() % count_ : 0; left > 0; --left) {
            if (is_met(index)) return index;
            if (++index == count_) index = 0;
        }
        return no_index;
    }

    std::size_t some(std::size_t* indices) const {
        std::size_t found = 0;
        for (std::size_t index = 0; index < count_; ++index) {
            if (is_met(index)) not_null("indices", indices)[found++] = index;
        }
        return found;
    }

private:
    [[nodiscard]] bool is_included(std::size_t index) const { return status_ == nullptr || status_[index] == 0; }
    [[nodiscard]] bool is_met(std::size_t index) const {
        return is_included(index) && holds(index, load(ivars_ + index));
    }

    const T* ivars_;
    std::size_t count_;
    const int* status_;
    int cmp_;
    V values_;
};

/// Polls after a failed test. A program that tests in a loop then still sends its own buffered puts, and lets its peers
/// make progress.
template <class Result>
Result after_test(Result result, Result failure) {
    if (result == failure) session().runtime.poll();
    return result;
}

template <class T>
T wait_for_value(const char* argument, T* ivar, int cmp, T cmp_value) {
    const WaitSet wait_set(argument, ivar, 1, nullptr, cmp, cmp_value);
    T value{};
    memory().wait_until([&] { return wait_set.holds(0, value = load(ivar)); });
    return value;
}

template <class T>
void shmem_wait_until(T* ivar, int cmp, T cmp_value) {
    wait_for_value("ivar", ivar, cmp, cmp_value);
}
template <class T>
void shmem_wait(T* ivar, T cmp_value) {
    wait_for_value("ivar", ivar, SHMEM_CMP_NE, cmp_value);
}
template <class T>
int shmem_test(T* ivar, int cmp, T cmp_value) {
    return after_test(WaitSet("ivar", ivar, 1, nullptr, cmp, cmp_value).first_failing(0) == no_index ? 1 : 0, 0);
}

template <class T, class V = T>
void shmem_wait_until_all(T* ivars, std::size_t nelems, const int* status, int cmp, V values) {
    const WaitSet wait_set("ivars", ivars, nelems, status, cmp, values);
    std::size_t index = 0;
    memory().wait_until([&] { return (index = wait_set.first_failing(index)) == no_index; });
}
template <class T, class V = T>
std::size_t shmem_wait_until_any(T* ivars, std::size_t nelems, const int* status, int cmp, V values) {
    const WaitSet wait_set("ivars", ivars, nelems, status, cmp, values);
    std::size_t index = no_index;
    if (!wait_set.is_empty()) memory().wait_until([&] { return (index = wait_set.any()) != no_index; }, nelems);
    return index;
}
template <class T, class V = T>
std::size_t shmem_wait_until_some(T* ivars, std::size_t nelems, std::size_t* indices, const int* status, int cmp,
                                  V values) {
    const WaitSet wait_set("ivars", ivars, nelems, status, cmp, values);
    std::size_t found = 0;
    if (!wait_set.is_empty()) memory().wait_until([&] { return (found = wait_set.some(indices)) != 0; }, nelems);
    return found;
}
template <class T, class V = T>
int shmem_test_all(T* ivars, std::size_t nelems, const int* status, int cmp, V values) {
    return after_test(WaitSet("ivars", ivars, nelems, status, cmp, values).first_failing(0) == no_index ? 1 : 0, 0);
}
template <class T, class V = T>
std::size_t shmem_test_any(T* ivars, std::size_t nelems, const int* status, int cmp, V values) {
    return after_test(WaitSet("ivars", ivars, nelems, status, cmp, values).any(), no_index);
}
template <class T, class V = T>
std::size_t shmem_test_some(T* ivars, std::size_t nelems, std::size_t* indices, const int* status, int cmp, V values) {
    return after_test(WaitSet("ivars", ivars, nelems, status, cmp, values).some(indices), std::size_t{0});
}

template <class T>
inline constexpr auto shmem_wait_until_all_vector = shmem_wait_until_all<T, const T*>;
template <class T>
inline constexpr auto shmem_wait_until_any_vector = shmem_wait_until_any<T, const T*>;
template <class T>
inline constexpr auto shmem_wait_until_some_vector = shmem_wait_until_some<T, const T*>;
template <class T>
inline constexpr auto shmem_test_all_vector = shmem_test_all<T, const T*>;
template <class T>
inline constexpr auto shmem_test_any_vector = shmem_test_any<T, const T*>;
template <class T>
inline constexpr auto shmem_test_some_vector = shmem_test_some<T, const T*>;

inline std::uint64_t shmem_signal_wait_until(std::uint64_t* sig_addr, int cmp, std::uint64_t cmp_value) {
    return wait_for_value("sig_addr", sig_addr, cmp, cmp_value);
}

inline std::uint64_t shmem_signal_fetch(const std::uint64_t* sig_addr) {
    std::ignore = memory().in_heap("sig_addr", sig_addr, sizeof *sig_addr);
    check_alignment("sig_addr", sig_addr, sizeof *sig_addr);
    session().runtime.poll();
    return load(sig_addr);
}

}  // namespace tenon::shmem
