// The rcache component that keeps a registration until its memory changes or the cache is full.
#include "components/common/host_mpi.hpp"
#include "components/rcache/interval/cache.hpp"
#include "utils/quiet_thread.hpp"

#include <array>
#include <chrono>
#include <future>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>

namespace tenon::interval {
namespace {

constexpr std::chrono::milliseconds time_between_sweeps{100};

constexpr std::array parameters = {
    tenon_parameter{.name = "size_limit",
                    .type = TENON_PARAMETER_SIZE,
                    .help = "The most memory that stays registered for each transport. If unset, a quarter of the "
                            "rank's share of the machine's."},
    tenon_parameter{.name = "region_limit",
                    .type = TENON_PARAMETER_INTEGER,
                    .default_value = "131072",
                    .minimum = "0",
                    .help = "The most registrations that are kept for each transport."},
    tenon_parameter{
        .name = "monitor",
        .type = TENON_PARAMETER_CHOICE,
        .default_value = "auto",
        .choices = "auto,verify,none",
        .help = "How it learns that the program's memory has changed. With auto or verify, from userfaultfd, and what "
                "that cannot report on is registered for each use. With none, only from the program, which must then "
                "call invalidate_registrations."},
};

std::unique_ptr<Monitor> start_monitor(mca::Host host, const Cache::Options& options) {
    try {
        return options.keeps_all ? nullptr : std::make_unique<Monitor>();
    } catch (const std::runtime_error& error) {
        const std::string reason = error.what();
        const std::string message =
            "no registration is cached for private memory, because its changes cannot be seen (" + reason +
            "). The rcache none does without.";
        host.job().local_rank == 0 ? host.warn(message) : host.log_detail(message);
        return nullptr;
    }
}

Cache::Options options_of(mca::Host host) {
    const std::size_t memory = static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES)) * utils::page_size();
    const tenon_value bytes = host.parameter("size_limit");
    return {.most_bytes = bytes.is_set != 0 ? static_cast<std::size_t>(bytes.integer)
                                            : memory / 4 / static_cast<std::size_t>(host.job().local_ranks),
            .most_regions = static_cast<std::size_t>(host.parameter("region_limit").integer),
            .keeps_all = std::string_view(host.parameter("monitor").text) == "none"};
}

/// A Cache with a cleanup thread. A registration pins its pages even after they are unmapped, so the thread drops such
/// registrations periodically. A program that has stopped communicating then still gets its memory back.
class Component : public Cache {
public:
    /// A range of memory can report to only one userfaultfd, and the MPI's own cache may need that.
    static int query(mca::Host host) {
        if (common::find_mpi_link(host) != nullptr) throw mca::Declined("it would disturb the MPI's memory monitor");
        return 50;
    }

    Component(mca::Host host, const tenon_registrar& registrar) : Component(host, registrar, options_of(host)) {}
    Component(const Component&) = delete;
    Component& operator=(const Component&) = delete;
    ~Component() {
        stop_.set_value();
        sweeper_.join();
    }

private:
    Component(mca::Host host, const tenon_registrar& registrar, const Options& options)
        : Cache(registrar, options, start_monitor(host, options)) {}

    std::promise<void> stop_;
    std::thread sweeper_ = utils::quiet_thread("tenon-unpin", [this, stopped = stop_.get_future()] {
        while (stopped.wait_for(time_between_sweeps) == std::future_status::timeout) drop_changed();
    });
};

}  // namespace
}  // namespace tenon::interval

TENON_EXPORT_COMPONENT(tenon::mca::rcache<tenon::interval::Component>({
    .name = "interval",
    .version = PACKAGE_VERSION,
    .description = "Keeps registrations in an interval tree, and sees changes of memory through userfaultfd",
    .parameters = tenon::interval::parameters,
}))
