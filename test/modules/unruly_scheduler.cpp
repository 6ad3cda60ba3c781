// A wrapper that breaks the scheduler contract in the way that the environment asks for.
#include "test/mutants/bug.hpp"

#include <tenon/mca/scheduler.hpp>

namespace {

using tenon::test::has_bug;

class Unruly {
public:
    static constexpr bool wraps = true;

    static int query(tenon::mca::Host /*host*/) { return 0; }
    Unruly(tenon::mca::Host host, int /*workers*/) : next_(host) {
        if (has_bug("declines")) throw tenon::mca::Declined("it is not in the mood");
    }

    void submit(tenon_task& task) {
        if (has_bug("runs_in_submit")) return task.run(&task);
        if (has_bug("wrong_status")) throw tenon::mca::HostFailure(42);
        tenon::mca::check(next_.call(&tenon_scheduler_table::submit, &task));
    }

    bool withdraw(tenon_task& task) {
        const bool is_withdrawn = next_.call(&tenon_scheduler_table::withdraw, &task) == TENON_OK;
        if (is_withdrawn && has_bug("false_withdrawal"))
            tenon::mca::check(next_.call(&tenon_scheduler_table::submit, &task));
        return is_withdrawn;
    }

private:
    tenon::mca::Next<tenon_scheduler_table> next_;
};

}  // namespace

TENON_EXPORT_COMPONENT(
    tenon::mca::scheduler<Unruly>({.name = "unruly", .version = "6.6", .description = "Breaks rules"}))
