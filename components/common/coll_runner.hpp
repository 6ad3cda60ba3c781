#pragma once

#include "utils/polled_coroutine.hpp"
#include "utils/scratch.hpp"

#include <utility>

namespace tenon::common {

/// The base class of coll components that run one collective at a time as a PolledCoroutine. It owns that coroutine and
/// its scratch memory.
class CollRunner {
public:
    /// Returns true once the call has ended.
    bool test() {
        if (!coroutine_.test()) return false;
        scratch_.trim();
        return true;
    }

protected:
    bool launch(utils::PolledCoroutine coroutine) {
        coroutine_ = std::move(coroutine);
        return test();
    }

    [[nodiscard]] utils::Scratch& scratch() { return scratch_; }

private:
    utils::Scratch scratch_;
    utils::PolledCoroutine coroutine_;
};

}  // namespace tenon::common
