#include "components/transport/tcp/frame_reader.hpp"

#include "utils/shared_access.hpp"

#include <utility>

namespace tenon::tcp {
namespace {

// A program often posts its receive just after the data has begun to arrive. Waiting this long for that costs later
// frames about as much as the extra copy of a chunk would.
constexpr std::chrono::microseconds longest_hold_back{30};

}  // namespace

[[gnu::noinline]] bool FrameReader::parse(Shared& shared, PostedReceives& receives, Requests& requests,
                                          tenon_message& message) {
    using Type = FrameHeader::Type;
    while (has_bytes()) {
        if (is_in_data()) {
            if (!copy_data(receives)) return false;
            continue;
        }
        FrameHeader header;
        std::memcpy(static_cast<void*>(&header), bytes().data(), std::min(bytes().size(), sizeof header));
        if (bytes().size() < header.bytes().size()) return false;
        if (header.type > Type::flushed) throw ProtocolError("a frame of an unknown type");
        const bool has_message = header.type <= Type::announcement;
        const bool has_data = header.type >= Type::announcement && header.type <= Type::put;
        if (header.message_size > (has_message ? shared.largest_message : 0) ||
            (has_data && header.length > largest_announced))
            throw ProtocolError("a frame that is too long");

        // A word is written at once, since a thread may be polling it.
        const bool is_word = has_data && !has_message && header.length <= sizeof(std::uint64_t);
        awaited_size_ = header.bytes().size() + header.message_size + (is_word ? header.length : 0);
        if (bytes().size() < awaited_size_) return false;
        if (header.type == Type::announcement) {
            receives.announce(header.id, header.length);
            data_ = {.id = header.id, .length = header.length};
            may_hold_back_ = true;
        }
        if (has_message) return take_message(header, message);
        begin_ += sizeof header;
        awaited_size_ = 0;
        begin_frame(header, shared, requests);
    }
    return false;
}

// Returns false if the data is held back.
bool FrameReader::copy_data(PostedReceives& receives) {
    const utils::Bytes part = bytes().first(std::min(bytes().size(), data_.length));
    if (may_hold_back_ && part.size() < data_.length && receives.is_unexpected(data_.id)) {
        if (!std::exchange(is_holding_back_, true)) hold_back_until_ = Clock::now() + longest_hold_back;
        if (Clock::now() < hold_back_until_) return false;
    }
    may_hold_back_ = is_holding_back_ = false;
    write_data(receives, part.size(), [&](std::byte* target) {
        if (target != nullptr) utils::write_shared(target, part);
        return part.size();
    });
    begin_ += part.size();
    return true;
}

void FrameReader::begin_frame(const FrameHeader& header, Shared& shared, Requests& requests) {
    using Type = FrameHeader::Type;
    may_hold_back_ = false;
    if (header.type == Type::flush) return requests.on_flush();
    if (header.type == Type::flushed) return requests.on_flushed();
    if (header.type == Type::data) {
        data_ = {.id = header.id, .offset = header.offset, .length = header.length};
        return;
    }
    std::shared_ptr<Region> region = shared.regions.at(header.word);
    const std::span<std::byte> part = region->part(header.offset, header.length);
    if (header.type == Type::get) return requests.on_get(std::move(region), part, header.id);
    data_ = {.region = std::move(region), .offset = header.offset, .length = header.length};
}

}  // namespace tenon::tcp
