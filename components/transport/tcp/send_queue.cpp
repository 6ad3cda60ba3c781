#include "components/transport/tcp/send_queue.hpp"

#include "components/transport/tcp/system_calls.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <tuple>
#include <utility>

namespace tenon::tcp {
namespace {

// One call writes about this much. The rank then reads again, and other threads get the peer's lock.
constexpr std::size_t write_budget = std::size_t{1} << 20;

}  // namespace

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

void SendQueue::add_transfer(FrameHeader header, const Borrowed& data) {
    utils::Bytes rest = data.bytes;
    do {
        header.length = std::min(rest.size(), chunk_size);
        later_chunks_.push_back({.copy = {header.bytes().begin(), header.bytes().end()},
                                 .data = {rest.first(header.length), data.completion, data.region},
                                 .is_chunk = true});
        header.offset += header.length;
        rest = rest.subspan(header.length);
    } while (!rest.empty());
    take_chunk();
}

void SendQueue::take_chunk() {
    if (has_chunk_ || later_chunks_.empty()) return;
    pieces_.splice(pieces_.end(), later_chunks_, later_chunks_.begin());
    copied_ += pieces_.back().copy.size();
    has_chunk_ = true;
}

// Several chunks share a call, because each call ends in a short segment.
int SendQueue::write_to(int socket) {
    std::array<iovec, 32> parts;
    std::size_t count = 0;
    std::size_t total = 0;
    Region* region = nullptr;
    const auto add = [&](const Piece& piece) {
        Region* const its_region = piece.data.region.get();
        if (count == parts.size() || total >= write_budget ||
            (region != nullptr && its_region != nullptr && its_region != region))
            return false;
        if (its_region != nullptr) region = its_region;
        for (const utils::Bytes part : {std::span(piece.copy).subspan(piece.written), piece.data.bytes}) {
            parts[count++] = iovec_of(part);
            total += part.size();
        }
        return true;
    };
    if (std::ranges::all_of(pieces_, add)) std::ignore = std::ranges::all_of(later_chunks_, add);
    if (count == 0) return 0;

    auto pinned = region == nullptr ? std::unique_lock<utils::SpinLock>() : region->pin();
    const ssize_t result = send_bytes(socket, std::span(parts).first(count));
    if (result < 0) return errno == EAGAIN || errno == EINTR ? 0 : errno;
    pinned = {};
    remove_written(static_cast<std::size_t>(result));
    return 0;
}

void SendQueue::remove_written(std::size_t count) {
    while (count != 0) {
        Piece& piece = pieces_.front();
        const std::size_t of_copy = std::min(count, piece.copy.size() - piece.written);
        const std::size_t of_data = std::min(count - of_copy, piece.data.bytes.size());
        piece.written += of_copy;
        piece.data.bytes = piece.data.bytes.subspan(of_data);
        copied_ -= of_copy;
        count -= of_copy + of_data;
        if (piece.written < piece.copy.size() || !piece.data.bytes.empty()) return;
        if (piece.is_chunk) has_chunk_ = false;
        pieces_.pop_front();
        take_chunk();
    }
}

void SendQueue::cancel(const tenon_completion& completion, SharedCompletion::Ref& found) {
    const auto is_cancelled = [&](const Piece& piece) {
        if (!piece.data.completion || !piece.data.completion->is_for(completion)) return false;
        found = piece.data.completion;
        return true;
    };
    std::erase_if(later_chunks_, is_cancelled);
    for (Piece& piece : pieces_) {
        if (is_cancelled(piece)) copy_data(piece);
    }
}

void SendQueue::copy_data(Piece& piece) {
    const Borrowed data = piece.data;
    const auto pinned = data.region ? data.region->pin() : std::unique_lock<utils::SpinLock>();
    piece.copy.insert(piece.copy.end(), data.bytes.begin(), data.bytes.end());
    copied_ += data.bytes.size();
    piece.data = {};
}

void SendQueue::halt(bool keeps_frames) {
    for (const std::list<Piece>* list : {&pieces_, &later_chunks_}) {
        for (const Piece& piece : *list) {
            if (piece.data.completion) piece.data.completion->disarm();
        }
    }
    later_chunks_.clear();
    auto piece = pieces_.begin();
    try {
        for (; keeps_frames && piece != pieces_.end(); ++piece) copy_data(*piece);
    } catch (const ProtocolError&) {
        piece++->data = {};  // its region is gone, so the stream ends inside this frame
    }
    pieces_.erase(piece, pieces_.end());
}

}  // namespace tenon::tcp
