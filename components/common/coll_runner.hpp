#pragma once

#include "utils/polled_coroutine.hpp"
#include "utils/scratch.hpp"

#include <utility>

namespace tenon::common {

/// The base of a class that serves one call at a time, each as a PolledCoroutine that may use a work space.
class CollRunner {
public:
    /// Returns true once the call has ended.
    bool test() {
        if (!routine_.test()) return false;
        space_.trim();
        return true;
    }

protected:
    bool launch(utils::PolledCoroutine routine) {
        routine_ = std::move(routine);
        return test();
    }

    [[nodiscard]] utils::Scratch& space() { return space_; }

private:
    utils::Scratch space_;
    utils::PolledCoroutine routine_;
};

}  // namespace tenon::common
