#pragma once

#include "base/team/pacer_tensor.hpp"
#include "utils/spin_lock.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace tenon::base {

/// The named collectives that this rank has submitted on one team, and that have not ended. It has a lock of its own,
/// so that a thread can submit while another runs a chunk. Only the holder of the Pacer's lock removes a tensor, or
/// changes one that has been added.
class Pending {
public:
    /// A submission that the coordinator has not been told of yet.
    struct Arrival {
        TensorKey key;
        BarrierEpoch epoch;
        bool is_duplicate;
    };

    [[nodiscard]] bool is_empty() const { return count_.load(std::memory_order_relaxed) == 0; }
    [[nodiscard]] bool has_arrivals() const { return has_arrivals_.load(std::memory_order_relaxed); }

    /// Returns null, or gives `tensor` back if its name is pending already. After `close`, throws that error.
    std::unique_ptr<Tensor> add(std::unique_ptr<Tensor> tensor, BarrierEpoch epoch) {
        const std::scoped_lock lock(lock_);
        if (error_) std::rethrow_exception(error_);
        const TensorKey key = tensor->key;
        const bool is_duplicate = tensors_.contains(key);
        arrivals_.push_back({key, epoch, is_duplicate});
        has_arrivals_ = true;
        if (is_duplicate) return tensor;
        tensors_.emplace(key, std::move(tensor));
        ++count_;
        return nullptr;
    }

    /// Returns the submissions since the last call, in order.
    std::vector<Arrival> take_arrivals() {
        const std::scoped_lock lock(lock_);
        has_arrivals_ = false;
        return std::exchange(arrivals_, {});
    }

    /// Returns null if no such tensor is pending.
    [[nodiscard]] Tensor* find(TensorKey key) {
        const std::scoped_lock lock(lock_);
        const auto found = tensors_.find(key);
        return found == tensors_.end() ? nullptr : found->second.get();
    }

    [[nodiscard]] std::vector<Tensor*> all() {
        const std::scoped_lock lock(lock_);
        std::vector<Tensor*> tensors;
        tensors.reserve(tensors_.size());
        for (const auto& [key, tensor] : tensors_) tensors.push_back(tensor.get());
        return tensors;
    }

    [[nodiscard]] bool has_waiting_coroutine() {
        const std::scoped_lock lock(lock_);
        return std::ranges::any_of(tensors_,
                                   [](const auto& entry) { return entry.second->future->has_waiting_coroutine(); });
    }

    std::unique_ptr<Tensor> remove(TensorKey key) {
        const std::scoped_lock lock(lock_);
        --count_;
        return std::move(tensors_.extract(key).mapped());
    }

    /// Makes every later `add` throw `error`.
    void close(const std::exception_ptr& error) {
        const std::scoped_lock lock(lock_);
        if (!error_) error_ = error;
    }

private:
    // Guards the members below, though the atomic ones are read without it. No lock is taken under it.
    utils::SpinLock lock_;
    std::map<TensorKey, std::unique_ptr<Tensor>> tensors_;
    std::vector<Arrival> arrivals_;
    std::exception_ptr error_;
    std::atomic<std::size_t> count_ = 0;
    std::atomic<bool> has_arrivals_ = false;
};

}  // namespace tenon::base
