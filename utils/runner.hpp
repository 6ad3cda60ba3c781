#pragma once

#include "utils/routine.hpp"
#include "utils/work_space.hpp"

#include <utility>

namespace tenon::utils {

/// The base of a class that serves one call at a time, each as a Routine that may use a work space.
class Runner {
public:
    /// Returns true once the call has ended.
    bool test() {
        if (!routine_.test()) return false;
        space_.trim();
        return true;
    }

protected:
    bool launch(Routine routine) {
        routine_ = std::move(routine);
        return test();
    }

    [[nodiscard]] WorkSpace& space() { return space_; }

private:
    WorkSpace space_;
    Routine routine_;
};

}  // namespace tenon::utils
