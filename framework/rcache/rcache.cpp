#include "framework/rcache/rcache.hpp"

#include "framework/validation/rcache_validator.hpp"

#include <functional>

namespace tenon::framework {

const Framework& rcache_framework() {
    using T = tenon_rcache_table;
    static const Framework& framework =
        *new Framework{.name = "rcache",
                       .help = "How long memory registrations live: components to prefer (a,b) or to exclude (^a,b).",
                       .uniform = false,
                       .header = TENON_RCACHE_HEADER,
                       .entries = {
                           TENON_REQUIRED(T, query),
                           TENON_REQUIRED(T, create),
                           TENON_REQUIRED(T, destroy),
                           TENON_REQUIRED(T, acquire).may_return({TENON_DECLINED}),
                           TENON_REQUIRED(T, release),
                           TENON_OPTIONAL(T, invalidate, [](void*, void*, std::size_t) {}),
                           TENON_OPTIONAL(T, counters, [](void*, tenon_rcache_counters*) {}),
                           TENON_OPTIONAL(T, manage, [](void*, void*, std::size_t) {}),
                       }};
    return framework;
}

Rcache::Rcache(Component& component, const tenon_registrar& registrar)
    : ledger_(component.host().validates() ? std::make_unique<RegistrationLedger>(component, registrar) : nullptr),
      registrar_(ledger_ ? ledger_->registrar() : registrar),
      stack_(component, std::bind_front(&Rcache::create, this)),
      keeps_regions_(component.table().has("invalidate")) {
    if (ledger_) stack_.validate<RcacheValidator>(component, *ledger_);
}

Rcache::~Rcache() = default;

void Rcache::wrap(Component& wrapper) {
    stack_.wrap(wrapper, std::bind_front(&Rcache::create, this));
    keeps_regions_ |= wrapper.table().has("invalidate");
    if (ledger_) stack_.validate<RcacheValidator>(wrapper, *ledger_);
}

tenon_status Rcache::create(const T& table, const tenon_host* host, void** cache) const {
    return table.create(host, &registrar_, cache);
}

void Rcache::manage_shared(std::span<std::byte> memory, const std::atomic<std::uint64_t>& changes) {
    if (!keeps_regions_) return;
    const std::scoped_lock lock(mutex_);
    shared_.push_back(memory);
    changes_ = &changes;
    manage(memory);
}

// `changes_seen_` is written last. Until then other threads see a difference and wait for the mutex, so that none
// acquires a region that this thread has yet to invalidate.
void Rcache::invalidate_shared() noexcept {
    const std::scoped_lock lock(mutex_);
    const std::uint64_t changes = *changes_;
    for (const std::span<std::byte> memory : shared_) invalidate(memory.data(), memory.size());
    changes_seen_ = changes;
}

}  // namespace tenon::framework
