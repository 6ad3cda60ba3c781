#include "framework/validation/team_validator.hpp"

#include "framework/validation/checksum.hpp"

#include <tenon/mca/coll.hpp>

#include <fmt/core.h>

#include <atomic>

namespace tenon::framework {
namespace {

std::uintptr_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

bool overlap(const void* first, std::size_t first_size, const void* second, std::size_t second_size) {
    return address_of(first) < address_of(second) + second_size && address_of(second) < address_of(first) + first_size;
}

}  // namespace

TeamValidator::TeamValidator(const Instance& instance, const tenon_team& services)
    : component_(*instance.component),
      real_(services),
      checked_(services),
      own_flag_(instance.size - sizeof(tenon_flag)) {
    checked_.context = this;
    checked_.signal = [](const tenon_team* table, std::int32_t rank, std::uint32_t flag, std::uint64_t value) {
        TeamValidator& self = inside(table, "signal");
        self.check_signal(rank, flag, value);
        return self.real_.signal(&self.real_, rank, flag, value);
    };
    checked_.send = [](const tenon_team* table, std::int32_t rank, const void* data, std::size_t size,
                       tenon_ticket* ticket) {
        TeamValidator& self = inside(table, "send");
        self.check_buffer("send", data, size);
        const tenon_status status = self.real_.send(&self.real_, rank, data, size, ticket);
        if (status == TENON_OK) self.tickets_.insert(*ticket);
        return status;
    };
    checked_.receive = [](const tenon_team* table, std::int32_t rank, void* data, std::size_t size,
                          tenon_ticket* ticket) {
        TeamValidator& self = inside(table, "receive");
        self.check_buffer("receive", data, size);
        const tenon_status status = self.real_.receive(&self.real_, rank, data, size, ticket);
        if (status == TENON_OK) self.tickets_.insert(*ticket);
        return status;
    };
    checked_.test = [](const tenon_team* table, tenon_ticket ticket) {
        const TeamValidator& self = inside(table, "test");
        if (ticket != TENON_ALL_TRANSFERS && !self.tickets_.contains(ticket)) {
            self.component_.halt_for(
                "has tested a ticket that no transfer of this call has",
                "team.h, tenon_ticket: it identifies a transfer until the call that began it is complete");
        }
        return self.real_.test(&self.real_, ticket);
    };

    static constexpr auto real = [](const tenon_team* table) {
        return &static_cast<TeamValidator*>(table->context)->real_;
    };
    checked_.memory_of = [](const tenon_team* table, std::int32_t rank, void** start) {
        return real(table)->memory_of(real(table), rank, start);
    };
    checked_.allocate = [](const tenon_team* table, std::size_t size, void** address) {
        return real(table)->allocate(real(table), size, address);
    };
    checked_.wake = [](const tenon_team* table) { real(table)->wake(real(table)); };
    checked_.job_rank_of = [](const tenon_team* table, std::int32_t rank) {
        return real(table)->job_rank_of(real(table), rank);
    };
}

TeamValidator& TeamValidator::inside(const tenon_team* table, const char* service) {
    auto& self = *static_cast<TeamValidator*>(table->context);
    if (!self.is_inside_) {
        self.component_.halt_for(fmt::format("has called the team's `{}` outside a call", service),
                                 "team.h, tenon_team: its services are only for use inside `start`, `test` and `wait`");
    }
    return self;
}

void TeamValidator::check_signal(int rank, std::uint32_t flag, std::uint64_t value) {
    if (const std::uint64_t before = std::exchange(signalled_[{rank, flag}], value); value < before) {
        component_.halt_for(fmt::format("has lowered flag {} of rank {} from {} to {}", flag, rank, before, value),
                            "team.h, tenon_flag: it starts at 0 and only rises");
    }
}

void TeamValidator::check_buffer(const char* service, const void* data, std::size_t size) const {
    if (data != nullptr || size == 0) return;
    component_.halt_for(fmt::format("has begun a {} of {} bytes with a null buffer", service, size),
                        "coll.h: a buffer that a rank has no use for may be NULL there");
}

// Null where that rank's memory is not mapped here.
std::uint64_t* TeamValidator::entered_by(int rank) const {
    void* own = nullptr;
    void* other = nullptr;
    if (real_.shape->mapped == 0 || real_.memory_of(&real_, real_.rank, &own) != TENON_OK ||
        real_.memory_of(&real_, rank, &other) != TENON_OK)
        return nullptr;
    const std::size_t offset = address_of(real_.flags) - address_of(own) + own_flag_;
    return reinterpret_cast<std::uint64_t*>(static_cast<std::byte*>(other) + offset);
}

std::uint64_t TeamValidator::begin(std::uint64_t barrier) {
    tickets_.clear();
    if (std::uint64_t* const entered = entered_by(real_.rank)) std::atomic_ref(*entered).store(barrier);
    return barrier_ = barrier;
}

void TeamValidator::end_barrier() const {
    for (int rank = 0; rank < real_.shape->ranks; ++rank) {
        std::uint64_t* const entered = entered_by(rank);
        if (entered == nullptr || std::atomic_ref(*entered).load() >= barrier_) continue;
        component_.halt_for(
            fmt::format("has let rank {} leave barrier {} before rank {} had entered it", real_.rank, barrier_, rank),
            "barrier.h, test: returns TENON_OK once every rank has entered the barrier");
    }
}

// Empty if this rank gives no input, or works in place.
std::span<const std::byte> TeamValidator::unchanging_input() const {
    const mca::Call call(call_);
    const bool is_root = call->root == real_.rank;
    if (call->input == nullptr || call->operation == TENON_COLL_BROADCAST ||
        (call->operation == TENON_COLL_SCATTER && !is_root))
        return {};
    const int ranks = real_.shape->ranks;
    const std::span<const std::byte> input = call->operation == TENON_COLL_ALLGATHERV
                                                 ? call.contribution(real_.rank)
                                                 : call.input(0, has_blocks_in_input(call->operation) ? ranks : 1);
    const std::span<const std::byte> output = call->output == nullptr
                                                  ? std::span<std::byte>()
                                                  : call.output(0, has_blocks_in_output(call->operation) ? ranks : 1);
    return overlap(input.data(), input.size(), output.data(), output.size()) ? std::span<const std::byte>() : input;
}

const tenon_coll_call* TeamValidator::begin(const tenon_coll_call* call) {
    tickets_.clear();
    call_ = call;
    checked_call_ = *call;
    if (call->combine != nullptr) {
        checked_call_.combine = combine;
        checked_call_.reducer = this;
    }
    const std::span<const std::byte> input = unchanging_input();
    input_checksum_ = checksum(input.data(), input.size());
    return &checked_call_;
}

tenon_status TeamValidator::combine(void* reducer, void* result, const void* left, const void* right,
                                    std::size_t size) {
    const auto& self = *static_cast<const TeamValidator*>(reducer);
    const tenon_coll_call& call = *self.call_;
    const auto require = [&](bool holds, const char* what) {
        if (holds) return;
        self.component_.halt_for(
            fmt::format("has called `combine` on {} bytes, in elements of {}, {}", size, call.element_size, what),
            "coll.h, combine: whole, aligned elements, and `result` is `left`, `right` or a buffer that overlaps "
            "neither");
    };
    // An element needs no more alignment than its size and the program's buffers have. Most need no more than 8.
    const std::uintptr_t bits = call.element_size | address_of(call.input) | address_of(call.output) | 8U;
    const std::uintptr_t mask = (bits & (~bits + 1)) - 1;
    require(size % call.element_size == 0, "which cuts an element");
    require(size == 0 || ((address_of(result) | address_of(left) | address_of(right)) & mask) == 0,
            "at a misaligned address");
    require((result == left || !overlap(result, size, left, size)) &&
                (result == right || !overlap(result, size, right, size)),
            "with a result that overlaps an operand in part");
    return call.combine(call.reducer, result, left, right, size);
}

void TeamValidator::end_call() const {
    const char* const operation = operation_names.at(call_->operation);
    for (const tenon_ticket ticket : tickets_) {
        if (real_.test(&real_, ticket) != TENON_PENDING) continue;
        component_.halt_for(fmt::format("has ended a call of {} before its transfers", operation),
                            "team.h, transfers: all must be complete before the call is");
    }
    if (const std::span<const std::byte> input = unchanging_input();
        checksum(input.data(), input.size()) != input_checksum_) {
        component_.halt_for(
            fmt::format("has changed the input of {}, unless another thread did so during the call", operation),
            "coll.h, input: it is constant, unless the call is in place");
    }
}

}  // namespace tenon::framework
