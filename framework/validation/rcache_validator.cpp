#include "framework/validation/rcache_validator.hpp"

#include <fmt/core.h>

namespace tenon::framework {

RegistrationLedger::~RegistrationLedger() {
    if (records_.empty()) return;
    cache_.halt_for(fmt::format("has left {} regions registered", records_.size()),
                    "rcache.h, destroy: deregisters all that is left");
}

tenon_registrar RegistrationLedger::registrar() {
    return {this, member<&RegistrationLedger::register_region>, member<&RegistrationLedger::deregister_region>};
}

RegistrationLedger::Key RegistrationLedger::key_of(const tenon_region& region) {
    return {reinterpret_cast<std::uintptr_t>(region.address), region.size, region.handle};
}

std::uint64_t RegistrationLedger::now() {
    const std::scoped_lock lock(mutex_);
    return ++clock_;
}

tenon_status RegistrationLedger::register_region(tenon_region* region) {
    const tenon_status status = real_.register_region(real_.transport, region);
    if (status != TENON_OK) return status;
    const std::scoped_lock lock(mutex_);
    Record& record = records_[key_of(*region)];
    record = {record.registrations + 1, record.uses, ++clock_};
    return status;
}

void RegistrationLedger::deregister_region(tenon_region* region) {
    {
        const std::scoped_lock lock(mutex_);
        const auto found = records_.find(key_of(*region));
        if (found == records_.end()) {
            cache_.halt_for("has deregistered a region that is not registered",
                            "rcache.h, tenon_region: the transport owns it until the region is deregistered");
        }
        if (--found->second.registrations == 0) {
            if (found->second.uses != 0)
                cache_.halt_for("has deregistered a region that is in use",
                                "rcache.h, acquire: the region stays valid until its `release`");
            records_.erase(found);
        }
    }
    real_.deregister_region(real_.transport, region);
}

void RegistrationLedger::note_use(const Component& giver, const tenon_region& region, std::uint64_t began) {
    const std::scoped_lock lock(mutex_);
    const auto found = records_.find(key_of(region));
    if (found == records_.end())
        giver.halt_for("has given a region that is not registered",
                       "rcache.h, acquire: the region stays valid until its `release`");
    if (found->second.stale_since < began) {
        giver.halt_for("has given a region that had been invalidated",
                       "rcache.h, invalidate: no later `acquire` may return a region made before this call that "
                       "overlaps the range");
    }
    ++found->second.uses;
}

void RegistrationLedger::note_release(const tenon_region& region) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = records_.find(key_of(region)); found != records_.end()) --found->second.uses;
}

void RegistrationLedger::note_invalidation(const void* address, std::size_t size, std::uint64_t began) {
    const auto first = reinterpret_cast<std::uintptr_t>(address);
    const std::scoped_lock lock(mutex_);
    for (auto& [key, record] : records_) {
        const bool overlaps = std::get<0>(key) < first + size && first < std::get<0>(key) + std::get<1>(key);
        if (overlaps && size != 0 && record.made_at < began) record.stale_since = std::min(record.stale_since, clock_);
    }
}

RcacheValidator::Table RcacheValidator::table() {
    Table table{};
    table.acquire = member<&RcacheValidator::acquire>;
    table.release = member<&RcacheValidator::release>;
    table.invalidate = member<&RcacheValidator::invalidate>;
    return table;
}

tenon_status RcacheValidator::acquire(void* address, std::size_t size, tenon_region** region) {
    const std::uint64_t began = ledger_.now();
    const tenon_status status = below_.call(&Table::acquire, address, size, region);
    if (status != TENON_OK) return status;
    const auto first = reinterpret_cast<std::uintptr_t>(address);
    const auto start = *region == nullptr ? UINTPTR_MAX : reinterpret_cast<std::uintptr_t>((*region)->address);
    if (start > first || start + (*region)->size < first + size) {
        component_.halt_for(fmt::format("has given a region that does not cover the {} bytes at {}", size, address),
                            "rcache.h, acquire: gives a region that covers the range");
    }
    ledger_.note_use(component_, **region, began);
    return status;
}

void RcacheValidator::release(tenon_region* region) {
    ledger_.note_release(*region);
    below_.call(&Table::release, region);
}

void RcacheValidator::invalidate(void* address, std::size_t size) {
    const std::uint64_t began = ledger_.now();
    below_.call(&Table::invalidate, address, size);
    if (component_.table().has("invalidate")) ledger_.note_invalidation(address, size, began);
}

}  // namespace tenon::framework
