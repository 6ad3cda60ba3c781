#include "components/transport/tcp/send_queue.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

namespace tenon::tcp {

SendQueue::Piece& SendQueue::open_piece() {
    const bool is_open = !pieces_.empty() && pieces_.back().data.bytes.empty() && !pieces_.back().is_chunk &&
                         pieces_.back().written == 0;
    return is_open ? pieces_.back() : pieces_.emplace_back();
}

void SendQueue::append(utils::Bytes bytes) {
    if (bytes.empty()) return;
    std::vector<std::byte>& copy = open_piece().copy;
    copy.insert(copy.end(), bytes.begin(), bytes.end());
    copied_ += bytes.size();
}

void SendQueue::append(Borrowed data) { open_piece().data = std::move(data); }

void SendQueue::add_transfer(const FrameHeader& header, Borrowed data) {
    transfers_.push_back({header, std::move(data)});
    if (!has_chunk_) cut_chunk();
}

void SendQueue::cut_chunk() {
    auto& [header, rest] = transfers_.front();
    header.length = std::min(rest.bytes.size(), chunk_size);
    append(header.bytes());
    Piece& piece = pieces_.back();
    piece.data = {rest.bytes.first(header.length), rest.completion, rest.region};
    has_chunk_ = piece.is_chunk = true;
    header.offset += header.length;
    rest.bytes = rest.bytes.subspan(header.length);
    if (rest.bytes.empty()) transfers_.pop_front();
}

int SendQueue::write_to(int socket, std::size_t budget) {
    for (std::size_t total = 0; !pieces_.empty() && total < budget;) {
        Piece& piece = pieces_.front();
        const utils::Bytes copy = std::span(piece.copy).subspan(piece.written);
        utils::Bytes& data = piece.data.bytes;
        std::array<iovec, 2> parts = {
            {{const_cast<std::byte*>(copy.data()), copy.size()}, {const_cast<std::byte*>(data.data()), data.size()}}};
        msghdr message{};
        message.msg_iov = parts.data();
        message.msg_iovlen = parts.size();

        // Without MSG_MORE, each chunk would end in a short segment.
        const int more = piece.is_chunk && pieces_.size() == 1 && !transfers_.empty() ? MSG_MORE : 0;
        auto pinned = piece.data.region ? piece.data.region->pin() : std::unique_lock<utils::SpinLock>();
        const ssize_t result = ::sendmsg(socket, &message, MSG_NOSIGNAL | more);
        if (result < 0) return errno == EAGAIN || errno == EINTR ? 0 : errno;
        pinned = {};

        const auto count = static_cast<std::size_t>(result);
        const std::size_t of_copy = std::min(count, copy.size());
        piece.written += of_copy;
        copied_ -= of_copy;
        data = data.subspan(count - of_copy);
        if (of_copy < copy.size() || !data.empty()) break;
        total += count;
        has_chunk_ &= !piece.is_chunk;
        pieces_.pop_front();
        if (!has_chunk_ && !transfers_.empty()) cut_chunk();
    }
    return 0;
}

void SendQueue::cancel(const tenon_completion& completion, SharedCompletion::Ref& found) {
    const auto is_cancelled = [&](const Borrowed& data) {
        if (!data.completion || !data.completion->is_for(completion)) return false;
        found = data.completion;
        return true;
    };
    std::erase_if(transfers_, [&](const Transfer& transfer) { return is_cancelled(transfer.rest); });
    for (Piece& piece : pieces_) {
        if (!is_cancelled(piece.data)) continue;
        piece.copy.insert(piece.copy.end(), piece.data.bytes.begin(), piece.data.bytes.end());
        copied_ += std::exchange(piece.data, {}).bytes.size();
    }
}

void SendQueue::halt() {
    bool has_borrowed = false;
    const auto give_up = [&](const Borrowed& data) {
        if (data.completion) data.completion->disarm();
        has_borrowed |= !data.bytes.empty();
    };
    for (const Piece& piece : pieces_) give_up(piece.data);
    for (const Transfer& transfer : transfers_) give_up(transfer.rest);
    if (has_borrowed) *this = {};
}

}  // namespace tenon::tcp
