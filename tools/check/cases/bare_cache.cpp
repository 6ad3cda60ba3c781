#include "tools/check/cases/bare_cache.hpp"

#include <cstring>
#include <numeric>

namespace tenon::check::bare {
namespace {

constexpr std::size_t margin = std::size_t{4} << 20;

// After this many refusals in one call, the cache is taken to retry for ever.
constexpr std::uint64_t most_refusals = 2'000'000;
thread_local std::uint64_t refusals_in_this_call = 0;

std::uintptr_t start_of(Memory memory) { return reinterpret_cast<std::uintptr_t>(memory.data()); }
std::uintptr_t end_of(Memory memory) {
    return start_of(memory) + std::min(memory.size(), UINTPTR_MAX - start_of(memory));
}
Memory memory_of(const tenon_region& region) { return {static_cast<std::byte*>(region.address), region.size}; }

bool overlap(Memory one, Memory other) {
    return std::max(start_of(one), start_of(other)) < std::min(end_of(one), end_of(other));
}

std::string describe(Memory memory) {
    return fmt::format("{} bytes at offset {} of a page", memory.size(), start_of(memory) % utils::page_size());
}

/// Remote keys differ in their bytes and in their length.
Memory key_of(std::uint64_t serial) {
    static std::array<unsigned char, 600> bytes = [] {
        std::array<unsigned char, 600> rising{};
        std::iota(rising.begin(), rising.end(), static_cast<unsigned char>(0));
        return rising;
    }();
    return std::as_writable_bytes(std::span(bytes)).subspan(serial % 251, 1 + serial * 37 % 300);
}

bool is_same(const tenon_region& one, const tenon_region& other) {
    return one.address == other.address && one.size == other.size && one.handle == other.handle &&
           one.key_size == other.key_size &&
           (one.key == other.key ||
            (one.key != nullptr && other.key != nullptr && std::memcmp(one.key, other.key, one.key_size) == 0));
}

}  // namespace

Pages::Pages(std::size_t count) : mapping_(count * utils::page_size() + 2 * margin, MAP_PRIVATE | MAP_ANONYMOUS) {
    if (!mapping_) throw Skipped(fmt::format("{} pages cannot be mapped", count));
    all_ = {mapping_.data() + margin, count * utils::page_size()};
}

void map_anew(Memory pages) {
    std::ignore =
        ::mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

std::size_t FakeNic::live() const {
    const std::scoped_lock lock(mutex_);
    return live_.size();
}

tenon_status FakeNic::answer_to(const tenon_region& region) const {
    if (options.refusal != TENON_OK) return options.refusal;
    if (live_.size() >= options.most_regions || region.size > options.most_bytes - bytes_) return TENON_NO_MEMORY;
    const std::size_t lead = start_of(memory_of(region)) % utils::page_size();
    if (options.needs_mapping && ::msync(memory_of(region).data() - lead, lead + region.size, MS_ASYNC) != 0)
        return TENON_ERROR;
    return TENON_OK;
}

tenon_status FakeNic::register_region(tenon_region* region) {
    std::unique_lock lock(mutex_);
    if (const tenon_status status = answer_to(*region); status != TENON_OK) {
        expect(++refusals_in_this_call < most_refusals, "it retries a refused registration for ever");
        ++refusals_;
        return last_refusal_ = status;
    }
    const std::uint64_t serial = ++serials;
    region->handle = reinterpret_cast<void*>(serial);  // NOLINT(performance-no-int-to-ptr): a handle is opaque
    region->key = key_of(serial).data();
    region->key_size = key_of(serial).size();
    live_.emplace(serial, Registration{*region});
    bytes_ += region->size;
    lock.unlock();
    if (on_call_) on_call_();
    return TENON_OK;
}

void FakeNic::deregister_region(tenon_region* region) {
    if (on_call_) on_call_();
    const std::scoped_lock lock(mutex_);
    const auto found = live_.find(serial_of(*region));
    expect(found != live_.end(), "it deregistered a region that was not registered");
    expect(found->second.uses == 0, "it deregistered a region that was in use");
    expect(is_same(*region, found->second.region) && region->key == found->second.region.key,
           "it deregistered a region with other members than the transport had given it");
    bytes_ -= region->size;
    live_.erase(found);
}

void FakeNic::note(Change change, std::uint64_t last_affected) {
    const std::scoped_lock lock(mutex_);
    change.number = ++changes_;
    for (auto& [serial, one] : live_) {
        if (serial > last_affected) break;
        const bool is_spoilt = !one.changes.empty() && one.changes.back().spoils_whole;
        if (!is_spoilt && overlap(memory_of(one.region), change.range)) one.changes.push_back(change);
    }
}

void FakeNic::begin_use(const tenon_region& region, Memory asked, std::uint64_t changes) {
    const Memory given = memory_of(region);
    if (!asked.empty() && (start_of(given) > start_of(asked) || end_of(given) < end_of(asked))) {
        give_up(fmt::format("a region did not cover the range that was asked for: {}. It had {} bytes, from byte {}",
                            describe(asked), given.size(), static_cast<long>(start_of(given) - start_of(asked))));
    }
    const std::scoped_lock lock(mutex_);
    const auto found = live_.find(serial_of(region));
    if (found == live_.end()) give_up("the region for " + describe(asked) + " was not registered with its transport");
    if (!is_same(region, found->second.region))
        give_up("the region for " + describe(asked) + " had other members than the transport had given it");
    for (const Change& change : found->second.changes) {
        if (change.number <= changes && (change.spoils_whole || overlap(change.range, asked))) {
            give_up(fmt::format("it served a stale region for {}: one that was registered before {} hit {}",
                                describe(asked), change.cause, describe(change.range)));
        }
    }
    ++found->second.uses;
}

void FakeNic::end_use(const tenon_region& region) {
    const std::scoped_lock lock(mutex_);
    --live_.at(serial_of(region)).uses;
}

bool relies_on_the_program(const framework::Configuration& configuration, const std::string& name) {
    const params::Parameter* const monitor = configuration.parameters().find("rcache_" + name + "_monitor");
    return monitor != nullptr && monitor->value.text == "none" &&
           monitor->origin.source != params::Source::default_value;
}

BareCache::BareCache(CachePass& pass, Memory memory, std::function<void()> on_nic_call)
    : nic(std::move(on_nic_call)),
      tested_(pass.component),
      object_(std::in_place, pass, framework::query_priority<Table>,
              [this](const Table& table, const tenon_host* host, void** cache) {
                  return table.create(host, &nic.registrar(), cache);
              }),
      can_invalidate_(has("invalidate")),
      is_told_of_changes_(pass.is_managed) {
    if (pass.is_managed && !memory.empty()) manage(memory);
    if (!relies_on_the_program(pass.configuration, object_->bottom().name())) return;
    is_told_of_changes_ = true;
    pass.scope.not_covered("changes of memory that the program does not report");
}

BareCache::~BareCache() {
    check_at_rest();
    object_.reset();
    expect(nic.live() == 0, "destroy left {} regions registered", nic.live());
}

void BareCache::check_at_rest() {
    expect(can_invalidate_ || nic.live() == 0, "it has no invalidate, but kept a region after its last release");
}

std::optional<BareCache::Use> BareCache::try_acquire(Memory memory) {
    const std::uint64_t changes = nic.changes();
    const std::uint64_t refusals = nic.refusals();
    refusals_in_this_call = 0;
    tenon_region* region = nullptr;
    const tenon_status status =
        object_->call(&Table::acquire, static_cast<void*>(memory.data()), memory.size(), &region);
    if (status != TENON_OK) {
        // A thread may share the failure of another's registration, which began earlier.
        if (nic.refusals() == refusals && nic.options.most_regions == SIZE_MAX && nic.options.most_bytes == SIZE_MAX) {
            give_up(fmt::format("acquire returned {} for {}, though the registrar had refused nothing. {}", status,
                                describe(memory), framework::has_reason() ? framework::take_reason() : ""));
        }
        expect(status == nic.last_refusal(), "the registrar returned {}, and acquire returned {}", nic.last_refusal(),
               status);
        framework::take_reason();
        return std::nullopt;
    }
    expect(region != nullptr, "acquire returned TENON_OK, and no region");
    nic.begin_use(*region, memory, changes);
    return Use{region, *region};
}

BareCache::Use BareCache::acquire(Memory memory) {
    const std::optional<Use> use = try_acquire(memory);
    if (!use) give_up("acquire failed for " + describe(memory) + ", which the registrar would have accepted");
    return *use;
}

void BareCache::release(const Use& use) {
    expect(is_same(*use.region, use.as_given), "a region of {} bytes was changed or freed before its release",
           use.as_given.size);
    nic.end_use(use.as_given);
    object_->call(&Table::release, use.region);
}

std::uint64_t BareCache::use(Memory memory) {
    const Use one = acquire(memory);
    release(one);
    return FakeNic::serial_of(one.as_given);
}

void BareCache::use_nothing_at(std::byte* address) {
    tenon_region* region = nullptr;
    if (object_->call(&Table::acquire, static_cast<void*>(address), std::size_t{0}, &region) != TENON_OK) return;
    expect(region != nullptr, "acquire returned TENON_OK for 0 bytes, and no region");
    nic.begin_use(*region, {address, 0}, 0);
    release({region, *region});
}

void BareCache::invalidate(Memory memory) {
    const std::uint64_t last = FakeNic::last_serial();
    object_->call(&Table::invalidate, static_cast<void*>(memory.data()), memory.size());
    if (can_invalidate_) nic.note({memory, "invalidate", true}, last);
}

tenon_rcache_counters BareCache::counters(std::size_t size) {
    return read_counters<tenon_rcache_counters>(
        size, [&](tenon_rcache_counters* counts) { object_->call(&Table::counters, counts); });
}

void BareCache::change(Memory pages, const char* cause, const std::function<void()>& replace) {
    const std::uint64_t last = FakeNic::last_serial();
    replace();
    note_change(pages, cause, last);
}

void BareCache::note_change(Memory pages, const char* cause, std::uint64_t last_affected) {
    if (is_told_of_changes_) invalidate(pages);
    nic.note({pages, cause, false}, last_affected);
}

}  // namespace tenon::check::bare
