#include "components/common/network/rma_engine.hpp"

#include "utils/string_list.hpp"

#include <algorithm>
#include <cstdint>
#include <mutex>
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
    : host_(host),
      rails_(rails),
      connections_(connections),
      pool_(pool),
      largest_fragment_(static_cast<std::size_t>(host.parameter("transport_piece_size").integer)),
      queues_(static_cast<std::size_t>(host.job().ranks)) {
    for (const auto& rail : rails) {
        largest_fragment_ = std::min(largest_fragment_, rail->caps().largest_transfer);
        needs_local_memory_ |= rail->caps().needs_local_memory;
    }
    if (std::ranges::none_of(rails, [](const auto& rail) { return rail->caps().completes_puts_early; })) return;
    sink_ = utils::Mapping(utils::page_size(), MAP_PRIVATE | MAP_ANONYMOUS);
    if (!sink_) throw std::bad_alloc();
    ::madvise(sink_.data(), sink_.size(), MADV_DONTFORK);
    sink_registration_ = register_memory({sink_.data(), sink_.size()});
}

std::unique_ptr<Registration> RmaEngine::register_memory(std::span<std::byte> bytes) {
    auto registration = std::make_unique<Registration>();
    utils::StringList parts = {std::to_string(bytes.size())};
    for (const auto& rail : rails_)
        parts.push_back(registration->memories.emplace_back(rail->register_memory(bytes))->key);
    registration->key = utils::pack(parts);
    return registration;
}

std::unique_ptr<Attachment> RmaEngine::attach(Connection& connection, utils::Bytes key) {
    const utils::StringList parts = utils::unpack({reinterpret_cast<const char*>(key.data()), key.size()});
    if (parts.size() != rails_.size() + 1)
        throw std::invalid_argument("rank " + std::to_string(connection.rank) + " sent a key that is damaged");
    auto attachment = std::make_unique<Attachment>();
    attachment->connection = &connection;
    attachment->size = std::stoull(parts.front());
    for (std::size_t rail = 0; rail < rails_.size(); ++rail) {
        Rail::Peer* const peer = connections_.peer(connection, rail);
        if (peer == nullptr) throw mca::Declined("the rank is out of reach");
        attachment->rkeys.push_back(rails_[rail]->attach(*peer, std::as_bytes(std::span(parts[rail + 1]))));
    }
    std::unique_ptr<Queue>& queue = queues_[static_cast<std::size_t>(connection.rank)];
    if (!queue) queue = std::make_unique<Queue>(connection);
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

    Queue& queue = *queue_of(request.remote.connection->rank);
    if (request.kind != Kind::get && !queue.is_written) {
        const std::scoped_lock lock(lists_lock_);
        written_.insert(&queue);
        queue.is_written = true;
    }
    Transfer made{request.kind, ++queue.serial, request.local, request.atomic, region};
    if (uses_pool(request)) {
        if (queue.waiting.empty()) made.buffer = pool_.take();
        if (made.buffer == nullptr) return TENON_RETRY;
        std::byte* const buffer = made.buffer->whole.bytes.data();
        if (request.kind == Kind::put) utils::copy_bytes(buffer, request.local);
        if (request.kind == Kind::atomic) {
            store_word(buffer + Rail::operand_at, request.atomic.width, request.atomic.operand);
            store_word(buffer + Rail::expected_at, request.atomic.width, request.atomic.expected);
        }
    }
    const bool is_complete = made.buffer != nullptr && request.kind != Kind::get && request.atomic.previous == nullptr;
    if (!is_complete) made.completion = &completion;
    split_into_fragments(request, queue, queue.transfers.insert(queue.transfers.end(), made));
    if (!post_waiting(queue)) note_blocked(queue);
    return is_complete ? TENON_OK : TENON_PENDING;
}

void RmaEngine::note_blocked(Queue& queue) {
    if (std::exchange(queue.is_blocked, true)) return;
    const std::scoped_lock lock(lists_lock_);
    newly_blocked_.push_back(&queue);
    has_newly_blocked_ = true;
}

void RmaEngine::split_into_fragments(const Request& request, Queue& queue, std::list<Transfer>::iterator transfer) {
    const std::size_t size = request.kind == Kind::atomic ? Rail::previous_at + 8 : request.local.size();
    const std::span<std::byte> bytes =
        transfer->buffer == nullptr ? request.local : transfer->buffer->first(size).bytes;
    const std::size_t stripes = std::clamp<std::size_t>(bytes.size() / smallest_stripe, 1, rails_.size());
    const std::size_t stripe = utils::round_up((bytes.size() + stripes - 1) / stripes, utils::false_sharing_size);
    const std::size_t fragment_size = std::min(stripe, largest_fragment_);
    for (std::size_t done = 0; done < bytes.size(); done += fragment_size) {
        Fragment& fragment = queue.waiting.emplace_back();
        fragment.rank = queue.connection.rank;
        fragment.transfer = transfer;
        fragment.self = std::prev(queue.waiting.end());
        fragment.rail = transfer->fragments_left++ % stripes;
        fragment.rkey = request.remote.rkeys[fragment.rail];
        fragment.offset = request.offset + done;
        fragment.local.bytes = bytes.subspan(done, std::min(fragment_size, bytes.size() - done));
        if (transfer->buffer != nullptr) fragment.local.memory = transfer->buffer->whole.memory;
        if (transfer->region != nullptr)
            fragment.local.memory = static_cast<Registration*>(transfer->region->handle)->memories[fragment.rail].get();
        connections_.note_use(queue.connection, fragment.rail);
    }
}

// Posts the waiting fragments in order. Returns false if a rail has no room for one.
bool RmaEngine::post_waiting(Queue& queue) {
    while (!queue.waiting.empty()) {
        Fragment& fragment = queue.waiting.front();
        const Rail::Posted posted = post(fragment);
        if (posted == Rail::Posted::retry) return false;
        queue.posted.splice(queue.posted.end(), queue.waiting, fragment.self);
        if (posted == Rail::Posted::done) retire(queue, fragment);
    }
    return true;
}

Rail::Posted RmaEngine::post(Fragment& fragment) {
    Rail& rail = *rails_[fragment.rail];
    switch (fragment.is_read_back ? Kind::get : fragment.transfer->kind) {
        case Kind::put: return rail.put(*fragment.rkey, fragment.offset, fragment.local, fragment);
        case Kind::get: return rail.get(*fragment.rkey, fragment.offset, fragment.local, fragment);
        default:
            return rail.atomic(*fragment.rkey, fragment.offset, fragment.transfer->atomic, fragment.local, fragment);
    }
}

bool RmaEngine::work_off_backlog() {
    const std::size_t retired = std::erase_if(finished_, [this](Fragment* fragment) {
        const std::unique_lock lock(connections_[fragment->rank].lock, std::try_to_lock);
        if (!lock) return false;
        Queue& queue = *queue_of(fragment->rank);
        retire(queue, *fragment);
        if (!queue.waiting.empty()) note_blocked(queue);  // so that `retry_blocked` posts a read-back
        return true;
    });
    retry_blocked();
    return retired != 0;
}

// The peers take turns at being first, because a library's room may be common to all of them.
void RmaEngine::retry_blocked() {
    if (has_newly_blocked_) {
        const std::scoped_lock lock(lists_lock_);
        retried_.insert(retried_.end(), newly_blocked_.begin(), newly_blocked_.end());
        newly_blocked_.clear();
        has_newly_blocked_ = false;
    }
    std::erase_if(retried_, [this](Queue* queue) {
        const std::unique_lock lock(queue->connection.lock, std::try_to_lock);
        if (!lock || !post_waiting(*queue)) return false;
        queue->is_blocked = false;
        return true;
    });
    if (!retried_.empty()) std::ranges::rotate(retried_, retried_.begin() + 1);
}

void RmaEngine::retire(Queue& queue, Fragment& fragment) noexcept {
    ConnectionTable::note_answer(queue.connection, fragment.rail);
    const auto transfer = fragment.transfer;
    if (transfer->kind == Kind::put && !fragment.is_read_back && rails_[fragment.rail]->caps().completes_puts_early)
        return begin_read_back(queue, fragment);
    if (fragment.is_read_back) --transfer->read_backs;
    queue.posted.erase(fragment.self);
    if (--transfer->fragments_left == 0) end(queue, transfer);
}

// Only a flush waits for the read-backs. The caller may reuse the source as soon as all of it has been written.
void RmaEngine::begin_read_back(Queue& queue, Fragment& fragment) noexcept {
    fragment.is_read_back = true;
    fragment.offset += fragment.local.bytes.size() - 1;
    fragment.local = {{sink_.data(), 1}, sink_registration_->memories[fragment.rail].get()};
    queue.waiting.splice(queue.waiting.begin(), queue.posted, fragment.self);

    Transfer& transfer = *fragment.transfer;
    if (++transfer.read_backs != transfer.fragments_left) return;
    if (transfer.region != nullptr) host_.release_region(std::exchange(transfer.region, nullptr));
    if (tenon_completion* completion = std::exchange(transfer.completion, nullptr))
        completion->done(completion, TENON_OK);
}

void RmaEngine::end(Queue& queue, std::list<Transfer>::iterator transfer) noexcept {
    if (transfer->buffer != nullptr) {
        const utils::Bytes buffer = transfer->buffer->whole.bytes;
        if (transfer->kind == Kind::get)
            utils::copy_bytes(transfer->local.data(), buffer.first(transfer->local.size()));
        if (transfer->atomic.previous != nullptr)
            *transfer->atomic.previous = load_word(buffer.subspan(Rail::previous_at), transfer->atomic.width);
        pool_.give_back(*transfer->buffer);
    }
    if (transfer->region != nullptr) host_.release_region(transfer->region);
    if (tenon_completion* completion = transfer->completion) completion->done(completion, TENON_OK);
    queue.transfers.erase(transfer);
    std::erase_if(queue.flushes, [&](const Flush& flush) {
        if (!queue.is_flushed(flush.serial)) return false;
        if (!flush.parts_left || --*flush.parts_left == 0) flush.completion->done(flush.completion, TENON_OK);
        return true;
    });
}

tenon_status RmaEngine::flush(const Connection& connection, tenon_completion& completion) {
    Queue* const queue = queue_of(connection.rank);
    if (queue == nullptr || queue->is_flushed(queue->serial)) return TENON_OK;
    queue->flushes.push_back({queue->serial, &completion, nullptr});
    return TENON_PENDING;
}

// This call counts as one of the parts, so that the flush cannot complete before all others have been added.
tenon_status RmaEngine::flush_all(tenon_completion& completion) {
    std::unique_lock lists(lists_lock_);
    const std::vector<Queue*> written(written_.begin(), written_.end());
    lists.unlock();
    if (written.empty()) return TENON_OK;
    const auto parts_left = std::make_shared<std::atomic<std::size_t>>(1);
    for (Queue* queue : written) {
        const std::scoped_lock lock(queue->connection.lock);
        if (queue->is_flushed(queue->serial)) {
            const std::scoped_lock again(lists_lock_);
            written_.erase(queue);
            queue->is_written = false;
        } else {
            queue->flushes.push_back({queue->serial, &completion, parts_left});
            ++*parts_left;
        }
    }
    return --*parts_left == 0 ? TENON_OK : TENON_PENDING;
}

bool RmaEngine::Queue::is_flushed(std::uint64_t up_to) const {
    const auto oldest_write =
        std::ranges::find_if(transfers, [](const Transfer& one) { return one.kind != Kind::get; });
    return oldest_write == transfers.end() || oldest_write->serial > up_to;
}

void RmaEngine::abandon() {
    for (const std::unique_ptr<Queue>& queue : queues_) {
        if (!queue) continue;
        const std::scoped_lock lock(queue->connection.lock);
        for (Transfer& transfer : queue->transfers) {
            if (transfer.region != nullptr) host_.release_region(std::exchange(transfer.region, nullptr));
        }
    }
}

}  // namespace tenon::network
