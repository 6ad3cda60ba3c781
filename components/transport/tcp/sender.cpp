#include "components/transport/tcp/sender.hpp"

#include "utils/shared_access.hpp"

#include <algorithm>
#include <cerrno>
#include <utility>

namespace tenon::tcp {
namespace {

using Type = FrameHeader::Type;

constexpr std::size_t smallest_striped = std::size_t{128} << 10;

// The host's ids for `receive_data` are below this.
constexpr std::uint64_t first_id_of_gets = std::uint64_t{1} << 63;

}  // namespace

// No message is taken until the link is open. So a rank that goes on, and may then be stopped, has really sent it.
[[gnu::noinline]] bool Sender::send_in_parts(Link& link, const FrameHeader& header, utils::Bytes message) {
    if (is_halted() || link.state < Link::State::open) return false;
    if (!link.can_write) return true;
    if (link.queue.is_full()) return false;
    if (!link.queue.empty()) {
        link.queue.append(header.bytes());
        link.queue.append(message);
        return true;
    }
    std::array parts = {iovec_of(header.bytes()), iovec_of(message)};
    keep_rest(link, header, message, send_bytes(link.socket.descriptor(), parts));
    return true;
}

[[gnu::noinline]] void Sender::keep_rest(Link& link, const FrameHeader& header, utils::Bytes message, ssize_t written) {
    if (written < 0 && errno != EAGAIN && errno != EINTR) {
        connector_.fail(link, errno);
        return stop_writing(link);
    }
    const auto count = static_cast<std::size_t>(std::max<ssize_t>(written, 0));
    const std::size_t of_header = std::min(count, FrameHeader::short_size);
    link.queue.append(header.bytes().subspan(of_header));
    link.queue.append(message.subspan(count - of_header));
    poller_.await_room(link, !link.queue.empty());
}

template <class Add>
tenon_status Sender::stripe(Peer& peer, std::size_t size, tenon_completion& completion, Add add) {
    const std::size_t stripes = size < smallest_striped ? 1 : peer.links.size();
    for (std::size_t index = 0; index < stripes; ++index) use(peer.links[index]);
    const std::scoped_lock lock(peer.lock);
    if (is_halted()) return TENON_RETRY;
    return SharedCompletion::start(completion, [&](const SharedCompletion::Ref& shared) {
        const std::size_t length = (size + stripes - 1) / stripes;
        for (std::size_t index = 0; index * length < size; ++index) {
            add(peer.links[index], index * length, std::min(length, size - index * length), shared);
            start_writing(peer.links[index]);
        }
    });
}

tenon_status Sender::send_data(Peer& peer, const tenon_message* announcement, std::uint64_t id, utils::Bytes data,
                               tenon_completion& completion) {
    if (announcement == nullptr) {
        stripe(peer, data.size(), completion, [&](Link& link, std::size_t offset, std::size_t length, auto shared) {
            link.queue.add_transfer({.type = Type::data, .offset = offset, .id = id},
                                    {data.subspan(offset, length), std::move(shared)});
        });
        return TENON_PENDING;
    }
    Link& link = use(peer.links.front());
    const FrameHeader header{.type = Type::announcement,
                             .message_size = static_cast<std::uint32_t>(announcement->size),
                             .word = announcement->tag,
                             .length = data.size(),
                             .id = id};
    const std::scoped_lock lock(peer.lock);
    if (is_halted()) return TENON_PENDING;
    return SharedCompletion::start(completion, [&](const SharedCompletion::Ref& shared) {
        link.queue.append(header.bytes());
        link.queue.append({static_cast<const std::byte*>(announcement->data), announcement->size});
        link.queue.append({data, shared});
        start_writing(link);
    });
}

void Sender::cancel(Peer& peer, const tenon_completion& completion) {
    const std::scoped_lock lock(peer.lock);
    SharedCompletion::Ref found;
    for (Link& link : peer.links) link.queue.cancel(completion, found);
    if (found) found->disarm();
}

tenon_status Sender::put(Peer& peer, std::uint64_t key, std::uint64_t offset, utils::Bytes source,
                         tenon_completion& completion) {
    return stripe(peer, source.size(), completion, [&](Link& link, std::size_t at, std::size_t length, auto shared) {
        link.queue.add_transfer({.type = Type::put, .word = key, .offset = offset + at},
                                {source.subspan(at, length), std::move(shared)});
        link.has_unflushed_puts = true;
    });
}

tenon_status Sender::get(Peer& peer, std::uint64_t key, std::uint64_t offset, std::span<std::byte> target,
                         tenon_completion& completion) {
    return stripe(peer, target.size(), completion, [&](Link& link, std::size_t at, std::size_t length, auto shared) {
        const FrameHeader request{.type = Type::get,
                                  .word = key,
                                  .offset = offset + at,
                                  .length = length,
                                  .id = first_id_of_gets + peer.gets++};
        peer.receives.post(request.id, target.data() + at, length, std::move(shared));
        link.queue.append(request.bytes());
    });
}

// A flush is a transfer of no data, and so follows all chunks of the earlier puts.
tenon_status Sender::flush(Peer* peer_or_all, tenon_completion& completion) {
    if (is_halted()) return TENON_RETRY;
    return SharedCompletion::start(completion, [&](const SharedCompletion::Ref& shared) {
        for (Peer* const peer : peer_or_all == nullptr ? peers_.all() : std::vector{peer_or_all}) {
            const std::scoped_lock lock(peer->lock);
            if (is_halted()) return shared->disarm();
            for (Link& link : peer->links) {
                if (std::exchange(link.has_unflushed_puts, false)) {
                    link.flushes.emplace_back();
                    link.queue.add_transfer({.type = Type::flush}, {});
                    start_writing(link);
                }
                if (!link.flushes.empty()) link.flushes.back().push_back(shared);
            }
        }
    });
}

// A word is read at once, since a thread may be changing it.
void Sender::answer_get(Link& link, std::shared_ptr<Region> region, std::span<std::byte> part, std::uint64_t id) {
    const FrameHeader header{.type = Type::data, .length = part.size(), .id = id};
    std::array<std::byte, sizeof(std::uint64_t)> word{};
    const std::scoped_lock lock(link.peer.lock);
    if (part.size() > word.size()) {
        link.queue.add_transfer(header, {part, nullptr, std::move(region)});
    } else {
        const auto pinned = region->pin();
        utils::read_shared(part.data(), std::span(word).first(part.size()));
        link.queue.append(header.bytes());
        link.queue.append(std::span(word).first(part.size()));
    }
    start_writing(link);
}

void Sender::answer_flush(Link& link) {
    const std::scoped_lock lock(link.peer.lock);
    link.queue.append(FrameHeader{.type = Type::flushed}.bytes());
    start_writing(link);
}

void Sender::on_flushed(Link& link) {
    const std::scoped_lock lock(link.peer.lock);
    if (link.flushes.empty()) throw ProtocolError("the answer to a flush that nobody has begun");
    link.flushes.pop_front();
}

bool Sender::on_room(Link& link) {
    const std::unique_lock lock(link.peer.lock, std::try_to_lock);
    if (lock && link.can_write) write(link);
    return lock.owns_lock();
}

// A link that awaits room is left to the polling thread, which saves a system call that would fail.
void Sender::start_writing(Link& link) {
    if (link.can_write && !link.awaits_room) write(link);
}

[[gnu::noinline]] void Sender::write(Link& link) {
    int error = 0;
    try {
        error = link.queue.write_to(link.socket.descriptor());
    } catch (const ProtocolError& fault) {
        connector_.refuse(link, fault);
        return stop_writing(link);
    }
    if (error == 0) return poller_.await_room(link, !link.queue.empty());
    connector_.fail(link, error);
    stop_writing(link);
}

// The link stays open for reading, since the peer's last messages may still be in the socket.
void Sender::stop_writing(Link& link) {
    link.can_write = false;
    poller_.await_room(link, false);
}

void Sender::halt(bool keeps_frames) {
    is_halted_ = true;
    for (Peer* const peer : peers_.all()) {
        const std::scoped_lock lock(peer->lock);
        peer->receives.halt();
        for (Link& link : peer->links) {
            link.queue.halt(keeps_frames);
            for (const auto& waiting : link.flushes) std::ranges::for_each(waiting, &SharedCompletion::disarm);
        }
    }
}

}  // namespace tenon::tcp
