#include "components/common/network/rma_engine.hpp"

#include "utils/string_list.hpp"

#include <algorithm>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>

namespace tenon::network {
namespace {

// Up to this size, a copy to a bounce buffer costs less than a registration, or than waiting for the target.
constexpr std::size_t largest_copied = std::size_t{16} << 10;

constexpr std::size_t smallest_stripe = std::size_t{64} << 10;

void store_word(std::byte* at, std::uint32_t width, std::uint64_t value) {
    const auto narrow = static_cast<std::uint32_t>(value);
    utils::copy_bytes(at, width == sizeof narrow ? utils::bytes_of(narrow) : utils::bytes_of(value));
}

std::uint64_t load_word(utils::Bytes from, std::uint32_t width) {
    return width == sizeof(std::uint32_t) ? utils::take<std::uint32_t>(from) : utils::take<std::uint64_t>(from);
}

}  // namespace

RmaEngine::RmaEngine(mca::Host host, const Rails& rails, ConnectionTable& connections, BufferPool& pool)
    : rails_(rails),
      connections_(connections),
      pool_(pool),
      largest_fragment_(static_cast<std::size_t>(host.parameter("transport_piece_size").integer)) {
    for (const auto& rail : rails) {
        largest_fragment_ = std::min(largest_fragment_, rail->caps().largest_transfer);
        needs_local_memory_ |= rail->caps().needs_local_memory;
    }
}

std::unique_ptr<Registration> RmaEngine::register_memory(std::span<std::byte> bytes) {
    auto registration = std::make_unique<Registration>();
    utils::StringList parts = {std::to_string(bytes.size())};
    for (const auto& rail : rails_)
        parts.push_back(registration->memories.emplace_back(rail->register_memory(bytes))->key);
    registration->key = utils::pack(parts);
    return registration;
}

std::unique_ptr<Attachment> RmaEngine::attach(int rank, utils::Bytes key) {
    const utils::StringList parts = utils::unpack({reinterpret_cast<const char*>(key.data()), key.size()});
    if (parts.size() != rails_.size() + 1)
        throw std::invalid_argument("rank " + std::to_string(rank) + " sent a key that is damaged");
    auto attachment = std::make_unique<Attachment>();
    attachment->connection = &connections_[rank];
    attachment->size = std::stoull(parts.front());
    for (std::size_t rail = 0; rail < rails_.size(); ++rail) {
        Rail::Peer* const peer = connections_.peer(*attachment->connection, rail);
        if (peer == nullptr) throw mca::Declined("the rank is out of reach");
        attachment->rkeys.push_back(rails_[rail]->attach(*peer, std::as_bytes(std::span(parts[rail + 1]))));
    }
    return attachment;
}

bool RmaEngine::uses_pool(const Request& request) const {
    const bool is_small = request.local.size() <= std::min(largest_copied, pool_.buffer_size());
    return is_small && (request.kind != Kind::get || needs_local_memory_);
}

bool RmaEngine::needs_region(const Request& request) const { return needs_local_memory_ && !uses_pool(request); }

tenon_status RmaEngine::start(const Request& request, tenon_region* region, tenon_completion& completion) {
    const std::size_t size = request.kind == Kind::atomic ? request.atomic.width : request.local.size();
    if (request.offset > request.remote.size || size > request.remote.size - request.offset)
        throw std::out_of_range("a transfer reaches beyond the region of rank " +
                                std::to_string(request.remote.connection->rank));
    if (size == 0) return TENON_OK;

    Transfer made{request.kind, request.remote.connection->rank, ++serial_, request.local, request.atomic, region};
    if (uses_pool(request)) {
        if (waiting_.empty()) made.buffer = pool_.take();
        if (!made.buffer) return TENON_RETRY;
        std::byte* const buffer = made.buffer->bytes.data();
        if (request.kind == Kind::put) utils::copy_bytes(buffer, request.local);
        if (request.kind == Kind::atomic) {
            store_word(buffer + Rail::operand_at, request.atomic.width, request.atomic.operand);
            store_word(buffer + Rail::expected_at, request.atomic.width, request.atomic.expected);
        }
    }
    const bool is_complete = made.buffer && request.kind != Kind::get && request.atomic.previous == nullptr;
    if (!is_complete) made.completion = &completion;
    split_into_fragments(request, transfers_.insert(transfers_.end(), made));
    post_waiting();
    return is_complete ? TENON_OK : TENON_PENDING;
}

void RmaEngine::split_into_fragments(const Request& request, std::list<Transfer>::iterator transfer) {
    const std::span<std::byte> bytes =
        !transfer->buffer ? request.local
                          : transfer->buffer->bytes.first(request.kind == Kind::atomic ? Rail::previous_at + 8
                                                                                       : request.local.size());
    const std::size_t stripes = std::clamp<std::size_t>(bytes.size() / smallest_stripe, 1, rails_.size());
    const std::size_t stripe = utils::round_up((bytes.size() + stripes - 1) / stripes, utils::false_sharing_size);
    const std::size_t fragment_size = std::min(stripe, largest_fragment_);
    for (std::size_t done = 0; done < bytes.size(); done += fragment_size) {
        Fragment& fragment = waiting_.emplace_back();
        fragment.rank = transfer->rank;
        fragment.transfer = transfer;
        fragment.self = std::prev(waiting_.end());
        fragment.rail = transfer->fragments_left++ % stripes;
        fragment.rkey = request.remote.rkeys[fragment.rail];
        fragment.offset = request.offset + done;
        fragment.local.bytes = bytes.subspan(done, std::min(fragment_size, bytes.size() - done));
        if (transfer->buffer) fragment.local.memory = transfer->buffer->memory;
        if (transfer->region != nullptr)
            fragment.local.memory = static_cast<Registration*>(transfer->region->handle)->memories[fragment.rail].get();
        connections_.note_use(*request.remote.connection, fragment.rail);
    }
}

bool RmaEngine::post_first() {
    Fragment& fragment = waiting_.front();
    const Rail::Posted posted = post(fragment);
    if (posted == Rail::Posted::retry) return false;
    posted_.splice(posted_.end(), waiting_, fragment.self);
    if (posted == Rail::Posted::done) finish(fragment);
    return true;
}

Rail::Posted RmaEngine::post(Fragment& fragment) {
    Rail& rail = *rails_[fragment.rail];
    switch (fragment.transfer->kind) {
        case Kind::put: return rail.put(*fragment.rkey, fragment.offset, fragment.local, fragment);
        case Kind::get: return rail.get(*fragment.rkey, fragment.offset, fragment.local, fragment);
        default:
            return rail.atomic(*fragment.rkey, fragment.offset, fragment.transfer->atomic, fragment.local, fragment);
    }
}

void RmaEngine::finish(OwnedOpContext& op) noexcept {
    auto& fragment = static_cast<Fragment&>(op);
    ConnectionTable::note_answer(connections_[fragment.rank], fragment.rail);
    const auto transfer = fragment.transfer;
    posted_.erase(fragment.self);
    if (--transfer->fragments_left == 0) end(transfer);
}

void RmaEngine::end(std::list<Transfer>::iterator transfer) noexcept {
    if (transfer->buffer) {
        const utils::Bytes buffer = transfer->buffer->bytes;
        if (transfer->kind == Kind::get)
            utils::copy_bytes(transfer->local.data(), buffer.first(transfer->local.size()));
        if (transfer->atomic.previous != nullptr)
            *transfer->atomic.previous = load_word(buffer.subspan(Rail::previous_at), transfer->atomic.width);
        pool_.give_back(*transfer->buffer);
    }
    if (transfer->region != nullptr) finished_regions_.push_back(transfer->region);
    if (tenon_completion* completion = transfer->completion) completion->done(completion, TENON_OK);
    transfers_.erase(transfer);
    std::erase_if(flushes_, [this](const Flush& flush) {
        if (!is_due(flush)) return false;
        flush.completion->done(flush.completion, TENON_OK);
        return true;
    });
}

tenon_status RmaEngine::flush(int rank_or_all, tenon_completion& completion) {
    const Flush flush{rank_or_all, serial_, &completion};
    if (is_due(flush)) return TENON_OK;
    flushes_.push_back(flush);
    return TENON_PENDING;
}

bool RmaEngine::is_due(const Flush& flush) const {
    return std::ranges::none_of(transfers_, [&](const Transfer& one) {
        return one.kind != Kind::get && one.serial <= flush.serial && (flush.rank < 0 || flush.rank == one.rank);
    });
}

void RmaEngine::abandon() {
    for (Transfer& transfer : transfers_) {
        if (transfer.region != nullptr) finished_regions_.push_back(std::exchange(transfer.region, nullptr));
    }
}

}  // namespace tenon::network
