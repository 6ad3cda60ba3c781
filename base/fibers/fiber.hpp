#pragma once

#include "base/progress/thread_state.hpp"
#include "utils/mapping.hpp"

#include <boost/context/detail/fcontext.hpp>
#include <boost/intrusive/slist_hook.hpp>

#include <atomic>
#include <memory>

namespace tenon::base {

class TaskSource;

/// A stack on which tasks run, one after another, and the switch to and from it. What the C++ runtime and Tenon keep
/// for each thread, but that belongs to the running code, moves with the stack. The sanitizers and valgrind are told of
/// each stack and each switch.
///
/// It uses Boost.Context's bare switch. That library's `fiber` class switches stacks by itself in its constructor and
/// destructor, where the sanitizers cannot be told.
class Fiber : public boost::intrusive::slist_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>> {
public:
    /// `memory` is the guard, followed by the stack. `number` tells the fibers apart in a trace.
    Fiber(utils::Mapping memory, int number);
    Fiber(const Fiber&) = delete;
    Fiber& operator=(const Fiber&) = delete;

    /// It must have no task.
    ~Fiber();

    /// Gives it the task that the next `resume` begins.
    void assign(TaskSource& source, tenon_task& task) noexcept;

    /// Runs its task until that suspends (false) or ends (true). All calls for one task must come from one thread.
    bool resume() noexcept;

    /// Called by its task. Returns a flag that is set when that has ended.
    std::shared_ptr<const std::atomic<bool>> end_of_task();

    /// Called by its task. It returns from `resume`, and continues with the next call of that.
    void suspend() noexcept;

    /// For the FiberPool: the depth of its task, if it is of the reserve, and otherwise 0.
    std::uint32_t reserved_for = 0;

private:
    /// The start of `__cxa_eh_globals`, as section 2.2.2 of the Itanium C++ ABI's exception handling defines it.
    struct Exceptions {
        void* caught = nullptr;
        unsigned uncaught = 0;
    };

    /// One side of the switch, while the other runs.
    struct Side {
        boost::context::detail::fcontext_t context = nullptr;
        const void* bottom = nullptr;  // this and the next two are for AddressSanitizer
        std::size_t size = 0;
        void* fake_stack = nullptr;
        void* tsan_fiber = nullptr;
    };

    [[noreturn]] static void main(boost::context::detail::transfer_t transfer) noexcept;
    void jump(Side& from, Side& to) noexcept;

    utils::Mapping memory_;
    Side own_;
    Side resumer_;
    StackState state_;
    Exceptions exceptions_;
    TaskSource* source_ = nullptr;
    tenon_task* task_ = nullptr;
    std::shared_ptr<std::atomic<bool>> end_of_task_;  // null unless it has been asked for
    int track_;
    unsigned valgrind_id_ = 0;
    bool is_ending_ = false;
};

}  // namespace tenon::base
