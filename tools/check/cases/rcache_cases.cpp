// The conformance cases of registration caches. This file has the one that runs in a job.
#include "base/runtime/job.hpp"
#include "tools/check/cases/bare_cache.hpp"
#include "tools/check/transport_checks.hpp"

namespace tenon::check {
namespace {

std::string serve_a_transport(InJob& job) {
    job.require_use();
    base::Job& own = job_of(job.runtime.world());
    const auto registers = [](const auto& one) {
        return one->reaches_memory() && !one->declares(TENON_TRANSPORT_FREE_REGISTRATION);
    };
    if (std::ranges::none_of(own.endpoints().transports(), registers))
        throw Skipped("the job's transport registers nothing. Name one that does, with --mca transport");
    if (bare::relies_on_the_program(own.configuration(), job.name)) throw Skipped("its monitor is turned off");
    return check_memory_that_is_mapped_anew(job.runtime.world());
}

}  // namespace

Cases rcache_cases() {
    Cases cases = bare::region_cases();
    std::ranges::move(bare::staleness_cases(), std::back_inserter(cases));
    std::ranges::move(bare::invalidation_cases(), std::back_inserter(cases));
    cases.push_back(bare::counting_case());
    cases.push_back(
        {"in_a_job", "rcache.h, acquire: gives a region that covers the range as it is mapped now", serve_a_transport});
    return cases;
}

}  // namespace tenon::check
