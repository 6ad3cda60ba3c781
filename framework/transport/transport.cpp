#include "framework/transport/transport.hpp"

#include "framework/validation/transport_validator.hpp"

#include <fmt/core.h>

#include <functional>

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
    static const Framework& framework = *new Framework{
        .name = "transport",
        .help = "How bytes and atomics reach a peer: components to prefer (a,b) or to exclude (^a,b).",
        .uniform = true,
        .header = TENON_TRANSPORT_HEADER,
        .entries =
            {
                TENON_REQUIRED(T, query),
                TENON_REQUIRED(T, open),
                TENON_REQUIRED(T, close),
                TENON_REQUIRED(T, connect).may_return({TENON_DECLINED}),
                TENON_REQUIRED(T, send).may_return({TENON_RETRY}),
                TENON_REQUIRED(T, receive).may_return({TENON_RETRY, TENON_PENDING}),
                TENON_REQUIRED(T, consume),
                TENON_OPTIONAL(T, register_region, decline).may_return({TENON_DECLINED}),
                TENON_OPTIONAL(T, deregister_region, ignore, "register_region"),
                TENON_OPTIONAL(T, attach, decline, "register_region").may_return({TENON_DECLINED}),
                TENON_OPTIONAL(T, detach, ignore, "register_region"),
                TENON_OPTIONAL(T, put, decline, "register_region")
                    .may_return({TENON_PENDING, TENON_RETRY, TENON_DECLINED}),
                TENON_OPTIONAL(T, get, decline, "register_region")
                    .may_return({TENON_PENDING, TENON_RETRY, TENON_DECLINED}),
                TENON_OPTIONAL(T, atomic, decline).may_return({TENON_PENDING, TENON_RETRY, TENON_DECLINED}),
                TENON_OPTIONAL(T, flush, flush_by_completions).may_return({TENON_PENDING, TENON_RETRY}),
                TENON_OPTIONAL(T, reserve, decline),
                TENON_OPTIONAL(T, commit, decline, "reserve"),
                TENON_OPTIONAL(T, decommit, ignore, "reserve"),
                TENON_OPTIONAL(T, prepare_sleep, decline).may_return({TENON_RETRY, TENON_DECLINED}),
                TENON_OPTIONAL(T, halt, ignore),
                TENON_OPTIONAL(T, prepare_job, decline),
                TENON_OPTIONAL(T, extension, no_extension),
                TENON_OPTIONAL(T, send_data, decline).may_return({TENON_PENDING}),
                TENON_OPTIONAL(T, receive_data, decline, "send_data").may_return({TENON_PENDING}),
                TENON_OPTIONAL(T, cancel_data, ignore, "send_data"),
            },
        .parameters = {&rcache_parameter, 1}};
    return framework;
}

Transport::Transport(Component& component)
    : component_(component), stack_(component, std::bind_front(&Transport::open, this)) {
    vet_traits(component);
}

void Transport::wrap(Component& wrapper) {
    const tenon_transport_traits before = traits_;
    stack_.wrap(wrapper, std::bind_front(&Transport::open, this));
    wrappings_.push_back({&wrapper, before});
    try {
        vet_traits(wrapper);
    } catch (const Declined&) {
        unwrap();
        throw;
    }
}

void Transport::unwrap() {
    stack_.unwrap();
    traits_ = wrappings_.back().traits_before;
    wrappings_.pop_back();
}

std::vector<const Component*> Transport::components() const {
    std::vector<const Component*> all = {&component_};
    for (const Wrapping& wrapping : wrappings_) all.push_back(wrapping.wrapper);
    return all;
}

tenon_status Transport::open(const T& table, const tenon_host* host, void** transport) {
    tenon_transport_traits traits = traits_;
    const tenon_status status = table.open(host, &traits, transport);
    if (status == TENON_OK) traits_ = traits;
    return status;
}

void Transport::vet_traits(const Component& top) {
    if (traits_.largest_message < least_largest_message) {
        const std::string deed = fmt::format("declares a largest message of {} bytes", traits_.largest_message);
        constexpr const char* clause = "transport.h, largest_message: at least 1024";
        if (top.host().validates()) top.halt_for(deed, clause);
        throw Declined(top.blame(deed, clause));
    }
    if (!component_.table().has("atomic")) traits_.flags &= ~std::uint32_t{TENON_TRANSPORT_COHERENT_ATOMICS};
    if (top.host().validates()) stack_.validate<TransportValidator>(top, traits_, least_largest_message);
}

Transport::~Transport() {
    halt();
    if (const std::int64_t held = component_.host().regions_held(); held != 0) {
        component_.halt_for(fmt::format("still holds {} regions at its end", held),
                            "transport.h, halt: it has released every region that it has from `acquire_region`");
    }
    component_.host().use_rcache(nullptr);
    rcache_.reset();
}

void Transport::use_rcache(Component& rcache) {
    const auto& [table, object] = stack_.top();
    rcache_ = std::make_unique<Rcache>(rcache, tenon_registrar{object, table.register_region, table.deregister_region});
    component_.host().use_rcache(rcache_.get());
}

std::optional<void*> Transport::connect(int rank) {
    void* endpoint = nullptr;
    if (!component_.ok_unless(TENON_DECLINED, stack_.call(&T::connect, rank, &endpoint), "connect"))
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
    return Region(is_registered(stack_.call(&T::register_region, region.get())) ? region.release() : nullptr,
                  {this, false});
}

void Transport::Releaser::operator()(tenon_region* region) const noexcept {
    if (is_cached) return transport->rcache_->release(region);
    transport->stack_.call(&T::deregister_region, region);
    delete region;
}

std::unique_ptr<Transport::Remote> Transport::attach(void* endpoint, utils::Bytes key) {
    tenon_remote remote{};
    const tenon_status status = stack_.call(&T::attach, endpoint, key.data(), key.size(), &remote);
    return component_.ok_unless(TENON_DECLINED, status, "attach") ? std::make_unique<Remote>(*this, remote) : nullptr;
}

std::byte* Transport::reserve(std::size_t size) {
    void* address = nullptr;
    component_.expect_ok(stack_.call(&T::reserve, size, &address), "reserve");
    return static_cast<std::byte*>(address);
}

void Transport::commit(std::span<std::byte> pages) {
    component_.expect_ok(stack_.call(&T::commit, pages.data(), pages.size()), "commit");
}

tenon_status Transport::Remote::put(std::uint64_t offset, utils::Bytes source,
                                    tenon_completion* completion) const noexcept {
    return transport_.metered(Meter::put, source.size(), [&] {
        return transport_.stack_.call(&T::put, &remote_, offset, source.data(), source.size(), completion);
    });
}

tenon_status Transport::Remote::get(std::uint64_t offset, std::span<std::byte> target,
                                    tenon_completion* completion) const noexcept {
    return transport_.metered(Meter::get, target.size(), [&] {
        return transport_.stack_.call(&T::get, &remote_, offset, target.data(), target.size(), completion);
    });
}

tenon_status Transport::Remote::atomic(std::uint64_t offset, const tenon_atomic& atomic,
                                       tenon_completion* completion) const noexcept {
    return transport_.metered(Meter::atomic, atomic.width, [&] {
        return transport_.stack_.call(&T::atomic, &remote_, offset, &atomic, completion);
    });
}

}  // namespace tenon::framework
