#pragma once

#include <tenon/mca/transport.h>

#include <atomic>
#include <memory>

namespace tenon::tcp {

/// The completion of an operation that has several parts, such as chunks or stripes. Each unfinished part holds a
/// reference, and the operation completes when the last is dropped. A part that is given up must `disarm` it first.
class SharedCompletion {
public:
    using Ref = std::shared_ptr<SharedCompletion>;

    /// Calls `begin` with a reference for the operation's parts to copy. If that throws, nothing completes.
    template <class Begin>
    static tenon_status start(tenon_completion& completion, Begin begin) {
        const Ref shared = std::make_shared<SharedCompletion>(completion);
        try {
            begin(shared);
        } catch (...) {
            shared->disarm();
            throw;
        }
        return TENON_PENDING;
    }

    explicit SharedCompletion(tenon_completion& completion) : completion_(&completion) {}
    SharedCompletion(const SharedCompletion&) = delete;
    SharedCompletion& operator=(const SharedCompletion&) = delete;
    ~SharedCompletion() {
        if (tenon_completion* const completion = completion_.load(std::memory_order_relaxed))
            completion->done(completion, TENON_OK);
    }

    [[nodiscard]] bool is_for(const tenon_completion& completion) const {
        return completion_.load(std::memory_order_relaxed) == &completion;
    }
    void disarm() { completion_.store(nullptr, std::memory_order_relaxed); }

private:
    std::atomic<tenon_completion*> completion_;  // the reference count orders its uses
};

}  // namespace tenon::tcp
