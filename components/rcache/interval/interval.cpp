// The cache that keeps registrations until their memory changes, or until it needs their room.
#include "components/rcache/interval/cache.hpp"

#include <array>
#include <string>

namespace tenon::interval {
namespace {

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
        .help = "How it learns that memory has changed. With verify, from userfaultfd, and each hit asks the kernel "
                "for changes that are still under way. With auto, hits ask only once a second thread has used the "
                "cache or cached memory has been unmapped. With none, only from the program."},
};

std::unique_ptr<Monitor> start_monitor(mca::Host host, Cache::Options& options) {
    const std::string way = host.parameter("monitor").text;
    options.verifies = way == "verify";
    try {
        return way == "none" ? nullptr : std::make_unique<Monitor>();
    } catch (const std::runtime_error& error) {
        options.most_regions = 0;
        const std::string news = std::string("no registration is cached, because changes of memory cannot be seen (") +
                                 error.what() + "). Allow userfaultfd, or choose the rcache none.";
        host.job().local_rank == 0 ? host.warn(news) : host.log_detail(news);
        return nullptr;
    }
}

Cache::Options options_of(mca::Host host) {
    const std::size_t memory = static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES)) * utils::page_size();
    const tenon_value bytes = host.parameter("size_limit");
    return {.most_bytes = bytes.is_set != 0 ? static_cast<std::size_t>(bytes.integer)
                                            : memory / 4 / static_cast<std::size_t>(host.job().local_ranks),
            .most_regions = static_cast<std::size_t>(host.parameter("region_limit").integer)};
}

struct Component : Cache {
    static int query(mca::Host /*host*/) { return 50; }

    Component(mca::Host host, const tenon_registrar& registrar) : Component(host, registrar, options_of(host)) {}
    Component(mca::Host host, const tenon_registrar& registrar, Options options)
        : Cache(registrar, options, start_monitor(host, options)) {}
};

}  // namespace
}  // namespace tenon::interval

TENON_EXPORT_COMPONENT(tenon::mca::rcache<tenon::interval::Component>({
    .name = "interval",
    .version = PACKAGE_VERSION,
    .description = "Keeps registrations in an interval tree, and sees changes of memory through userfaultfd",
    .parameters = tenon::interval::parameters,
}))
