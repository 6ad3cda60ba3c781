#include "framework/transport/transport.hpp"

#include "framework/selection.hpp"

namespace tenon::framework {
namespace {

constexpr std::size_t least_largest_message = 1024;

// The fallback for `flush`. A transport without that entry completes an operation only when it has taken effect at the
// target. The host waits for all those completions before it flushes, so nothing is left to do.
tenon_status flush_by_completions(void* /*transport*/, void* /*endpoint*/, tenon_completion* /*completion*/) {
    return TENON_OK;
}

template <class... Arguments>
tenon_status decline(Arguments... /*arguments*/) {
    return TENON_DECLINED;
}

template <class... Arguments>
void ignore(Arguments... /*arguments*/) {}

const tenon_table_header* no_extension(void* /*transport*/, const char* /*name*/, std::uint16_t /*major*/) {
    return nullptr;
}

constexpr tenon_parameter rcache_parameter = {
    .name = "rcache",
    .type = TENON_PARAMETER_LIST,
    .default_value = "",
    .help = "This transport's registration cache, in place of what the parameter rcache says."};

}  // namespace

const Framework& transport_framework() {
    using T = tenon_transport_table;
    static const Framework& framework =
        *new Framework{.name = "transport",
                       .help = "How bytes and atomics reach a peer: components to prefer (a,b) or to exclude (^a,b).",
                       .uniform = true,
                       .header = TENON_TRANSPORT_HEADER,
                       .entries =
                           {
                               TENON_REQUIRED(T, query),
                               TENON_REQUIRED(T, open),
                               TENON_REQUIRED(T, close),
                               TENON_REQUIRED(T, connect),
                               TENON_REQUIRED(T, send),
                               TENON_REQUIRED(T, receive),
                               TENON_REQUIRED(T, consume),
                               TENON_OPTIONAL(T, register_region, decline),
                               TENON_OPTIONAL(T, deregister_region, ignore, "register_region"),
                               TENON_OPTIONAL(T, attach, decline, "register_region"),
                               TENON_OPTIONAL(T, detach, ignore, "register_region"),
                               TENON_OPTIONAL(T, put, decline, "register_region"),
                               TENON_OPTIONAL(T, get, decline, "register_region"),
                               TENON_OPTIONAL(T, atomic, decline),
                               TENON_OPTIONAL(T, flush, flush_by_completions),
                               TENON_OPTIONAL(T, reserve, decline),
                               TENON_OPTIONAL(T, commit, decline, "reserve"),
                               TENON_OPTIONAL(T, decommit, ignore, "reserve"),
                               TENON_OPTIONAL(T, prepare_sleep, decline),
                               TENON_OPTIONAL(T, halt, ignore),
                               TENON_OPTIONAL(T, prepare_job, decline),
                               TENON_OPTIONAL(T, extension, no_extension),
                               TENON_OPTIONAL(T, send_data, decline),
                               TENON_OPTIONAL(T, receive_data, decline, "send_data"),
                               TENON_OPTIONAL(T, cancel_data, ignore, "send_data"),
                           },
                       .parameters = {&rcache_parameter, 1}};
    return framework;
}

Transport::Transport(Component& component)
    : component_(component), table_(component.table().as<tenon_transport_table>()) {
    traits_.struct_size = sizeof traits_;
    accept_or_decline(table_.open(component.host().table(), &traits_, &instance_));
    if (traits_.largest_message < least_largest_message) {
        table_.close(instance_);
        throw Declined("its largest message is below the 1024 bytes that the contract asks for");
    }
    if (!component.table().has("atomic")) traits_.flags &= ~std::uint32_t{TENON_TRANSPORT_COHERENT_ATOMICS};
    moves_data_ = component.table().has("send_data");
}

Transport::~Transport() {
    halt();
    component_.host().use_rcache(nullptr);
    rcache_.reset();
    table_.close(instance_);
}

void Transport::use_rcache(Component& rcache) {
    rcache_ =
        std::make_unique<Rcache>(rcache, tenon_registrar{instance_, table_.register_region, table_.deregister_region});
    component_.host().use_rcache(rcache_.get());
}

std::optional<void*> Transport::connect(int rank) {
    void* endpoint = nullptr;
    if (!component_.ok_unless(TENON_DECLINED, table_.connect(instance_, rank, &endpoint), "connect"))
        return std::nullopt;
    return endpoint;
}

bool Transport::is_registered(tenon_status status) const {
    if (status != TENON_NO_MEMORY && component_.ok_unless(TENON_DECLINED, status, "register_region")) return true;
    if (meter_ != nullptr) meter_->add(Meter::declined, 0);
    return false;
}

Transport::Region Transport::register_cached(utils::Bytes memory) {
    tenon_region* region = nullptr;
    const tenon_status status = rcache_->acquire(const_cast<std::byte*>(memory.data()), memory.size(), &region);
    return Region(is_registered(status) ? region : nullptr, {this, true});
}

Transport::Region Transport::register_uncached(std::span<std::byte> memory) {
    auto region = std::make_unique<tenon_region>();
    region->address = memory.data();
    region->size = memory.size();
    return Region(is_registered(table_.register_region(instance_, region.get())) ? region.release() : nullptr,
                  {this, false});
}

void Transport::Releaser::operator()(tenon_region* region) const noexcept {
    if (is_cached) return transport->rcache_->release(region);
    transport->table_.deregister_region(transport->instance_, region);
    delete region;
}

std::unique_ptr<Transport::Remote> Transport::attach(void* endpoint, utils::Bytes key) {
    tenon_remote remote{};
    const tenon_status status = table_.attach(instance_, endpoint, key.data(), key.size(), &remote);
    return component_.ok_unless(TENON_DECLINED, status, "attach") ? std::make_unique<Remote>(*this, remote) : nullptr;
}

std::byte* Transport::reserve(std::size_t size) {
    void* address = nullptr;
    component_.expect_ok(table_.reserve(instance_, size, &address), "reserve");
    return static_cast<std::byte*>(address);
}

void Transport::commit(std::span<std::byte> pages) {
    component_.expect_ok(table_.commit(instance_, pages.data(), pages.size()), "commit");
}

tenon_status Transport::Remote::put(std::uint64_t offset, utils::Bytes source,
                                    tenon_completion* completion) const noexcept {
    return transport_.metered(Meter::put, source.size(), [&] {
        return transport_.table_.put(transport_.instance_, &remote_, offset, source.data(), source.size(), completion);
    });
}

tenon_status Transport::Remote::get(std::uint64_t offset, std::span<std::byte> target,
                                    tenon_completion* completion) const noexcept {
    return transport_.metered(Meter::get, target.size(), [&] {
        return transport_.table_.get(transport_.instance_, &remote_, offset, target.data(), target.size(), completion);
    });
}

tenon_status Transport::Remote::atomic(std::uint64_t offset, const tenon_atomic& atomic,
                                       tenon_completion* completion) const noexcept {
    return transport_.metered(Meter::atomic, atomic.width, [&] {
        return transport_.table_.atomic(transport_.instance_, &remote_, offset, &atomic, completion);
    });
}

}  // namespace tenon::framework
