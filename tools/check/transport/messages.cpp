// The cases for `send`, `receive` and `consume`.
#include "tools/check/transport/cases.hpp"
#include "tools/check/transport/message_stream.hpp"
#include "utils/string_list.hpp"

#include <numeric>
#include <thread>

namespace tenon::check::bare {
namespace {

using Shapes = std::vector<MessageStream::Shape>;

/// Sends the messages to the ranks at those distances, in turn. One more follows, so that the loss of the last shows.
void exchange_messages(BareTransport& transport, const Shapes& shapes, const std::vector<int>& distances) {
    MessageStream stream(transport, [&](std::uint64_t number) {
        return number < shapes.size() ? shapes[number] : MessageStream::Shape{8};
    });
    for (std::size_t number = 0; number <= shapes.size(); ++number) {
        for (const int distance : distances) {
            if (transport.reaches(transport.rank_at(distance))) stream.send(transport.rank_at(distance));
        }
    }
    for (const int distance : distances) {
        if (transport.reaches(transport.rank_at(-distance)))
            stream.await(transport.rank_at(-distance), shapes.size() + 1);
    }
    transport.barrier();
}

std::set<std::size_t> message_sizes(BareTransport& transport, std::size_t largest) {
    Scope scope = transport.scope;
    scope.limits.push_back(transport->traits().eager_size);
    const std::vector<std::size_t> edges =
        scope.counts_up_to(std::min(largest, scope.by_depth(mebibyte, SIZE_MAX, SIZE_MAX)));
    std::set<std::size_t> sizes(edges.begin(), edges.end());
    for (std::size_t size = 0; size <= scope.by_depth<std::size_t>(130, 2100, 9100); ++size) sizes.insert(size);

    // A header moves the thresholds of a transport to just below the round numbers.
    const auto headers = scope.by_depth<std::size_t>(0, 72, 136);
    for (std::size_t power = 4 * kibibyte; power <= 128 * kibibyte; power *= 2) {
        for (std::size_t header = 0; header < headers; ++header) sizes.insert(power - header);
    }
    for (std::size_t header = 0; header <= (largest <= mebibyte ? std::max<std::size_t>(headers, 9) : 1); ++header)
        sizes.insert(largest - header);
    sizes.erase(sizes.upper_bound(largest), sizes.end());
    return sizes;
}

/// Tags and data that a transport might take for marks of its own. Each is sent twice, with nothing to tell them apart.
Shapes telling_messages() {
    std::vector<std::uint64_t> tags = {0, UINT32_MAX, INT64_MAX, UINT64_MAX - 1, UINT64_MAX};
    for (int bit = 0; bit < 64; ++bit) tags.push_back(std::uint64_t{1} << bit);
    Shapes shapes;
    for (const std::uint64_t tag : tags) shapes.push_back({tag % 7, tag});
    for (const std::size_t size : {0U, 1U, 8U, 64U, 1000U}) {
        shapes.insert(shapes.end(), 2, {size, 0, Pattern::constant(0)});
        shapes.insert(shapes.end(), 2, {size, UINT64_MAX, Pattern::constant(0xff)});
    }
    return shapes;
}

/// Several ranks flood one that holds a message and does not poll. A refused message is never sent again, and the next
/// may be smaller.
class Flood {
public:
    Flood(BareTransport& transport, int target, const std::vector<std::size_t>& sizes)
        : transport_(transport), target_(target), stream_(transport, [&sizes](std::uint64_t number) {
              return MessageStream::Shape{sizes[number % sizes.size()]};
          }) {}

    void run(std::size_t most_messages) {
        const tenon_message held = hold_a_message();
        offer(most_messages);
        if (is_target_) {
            stream_.verify(held);
            transport_->consume();
        }

        // The target makes room while the senders do not poll. What they still hold must not be overtaken.
        receive_for(std::chrono::milliseconds(3));
        is_target_ ? transport_.barrier() : transport_.barrier_without_polling();
        offer(20);

        // One more message shows the loss of the last ones. It is sent when there is room for it.
        receive_for(std::chrono::milliseconds(100));
        transport_.barrier();
        if (is_sender_) stream_.send(target_);
        for (const auto& [source, count] : offered_by_) stream_.await(source, count + 1);
        transport_.barrier();
    }

private:
    tenon_message hold_a_message() {
        tenon_message held{};
        if (transport_.rank_at(-1) == target_) {
            stream_.send(target_);
            ++offered_;
        }
        while (is_target_ && transport_->receive(held) != TENON_OK) std::this_thread::yield();
        is_target_ ? transport_.barrier_without_polling() : transport_.barrier();
        return held;
    }

    /// Collective. The senders offer messages until some have been refused, and tell the target which.
    void offer(std::uint64_t most) {
        constexpr std::size_t most_refusals = 12;
        utils::StringList numbers;  // of the refused messages, and then the count of all
        for (const std::uint64_t end = offered_ + most; is_sender_ && offered_ < end && numbers.size() < most_refusals;
             ++offered_) {
            if (stream_.offer(target_)) continue;
            numbers.push_back(std::to_string(offered_));
            if (!is_target_) transport_.poll();
        }
        if (is_sender_) numbers.push_back(std::to_string(offered_));

        const std::vector<std::string> all = transport_.exchange(utils::pack(numbers));
        for (int source = 0; is_target_ && source < transport_.size; ++source) {
            numbers = utils::unpack(all[static_cast<std::size_t>(source)]);
            if (numbers.empty()) continue;
            offered_by_[source] = std::stoull(numbers.back());
            numbers.pop_back();
            for (const std::string& number : numbers) stream_.skip(source, std::stoull(number));
        }
    }

    void receive_for(std::chrono::milliseconds longest) {
        const auto end = std::chrono::steady_clock::now() + longest;
        const auto has_all = [&](const auto& one) { return stream_.has_received(one.first, one.second); };
        transport_.wait_until(nullptr, [&] {
            return std::ranges::all_of(offered_by_, has_all) || std::chrono::steady_clock::now() > end;
        });
    }

    BareTransport& transport_;
    const int target_;
    const bool is_target_ = transport_.rank == target_;
    const bool is_sender_ = transport_.rank_at(-target_) < 4 && transport_.reaches(target_);
    MessageStream stream_;
    std::uint64_t offered_ = 0;
    std::map<int, std::uint64_t> offered_by_;  // empty except at the target
};

}  // namespace

void check_traits(BareTransport& transport) {
    const tenon_transport_traits& traits = transport->traits();
    const std::vector<std::string> all = transport.exchange(
        fmt::format("largest_message {} and largest_announced {}", traits.largest_message, traits.largest_announced));
    const auto other = std::ranges::find_if(all, [&](const std::string& one) { return one != all.front(); });
    if (transport.rank == 0 && other != all.end())
        transport.fail(fmt::format("it declares {}, but at rank {} {}", all.front(), other - all.begin(), *other));
    transport.barrier_without_polling();
}

void check_messages(BareTransport& transport) {
    transport.trying("the first messages between all ranks");
    std::vector<int> distances(static_cast<std::size_t>(transport.size));
    std::iota(distances.begin(), distances.end(), 0);
    exchange_messages(transport, {{1}, {1000}}, distances);

    distances = transport.distances();
    distances.push_back(0);
    const std::size_t largest =
        largest_message(transport, transport.scope.by_depth(32 * mebibyte, 64 * mebibyte, 256 * mebibyte));
    if (largest < transport->traits().largest_message)
        transport.scope.not_covered(fmt::format("messages of more than {} bytes", largest));
    Shapes small;
    Shapes large;
    for (const std::size_t size : message_sizes(transport, largest))
        (size <= 4 * kibibyte ? small : large).push_back({size});
    transport.trying("small messages of rising size");
    exchange_messages(transport, small, distances);
    transport.trying("tags with each bit, and data of all zeros or ones");
    exchange_messages(transport, telling_messages(), distances);
    transport.trying(fmt::format("messages of rising size, up to {} bytes", largest));
    exchange_messages(transport, large, {0, 1});

    transport.trying("small and large messages in turn");
    Shapes mixed;
    for (std::size_t number = 0; number < transport.scope.by_depth(60U, 3000U, 30'000U); ++number) {
        const Pattern draws = Pattern::random(number);
        mixed.push_back({draws.word(0) % (std::min(largest, 256 * kibibyte) + 1) >> draws.word(1) % 12});
    }
    exchange_messages(transport, mixed, distances);
    if (transport.is_quick()) return;

    transport.trying("messages after a second of silence");
    const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(1200);
    transport.wait_until(nullptr, [&] { return std::chrono::steady_clock::now() > end; });
    transport.barrier();
    exchange_messages(transport, {{1}, {1000}}, distances);
}

void check_back_pressure(BareTransport& transport) {
    const std::size_t largest = largest_message(transport, mebibyte);
    std::vector<std::vector<std::size_t>> series = {{8}, {largest, 1, 300, largest / 3, 0}};
    if (!transport.is_quick()) series.insert(series.end(), {{0}, {200}, {1000}, {largest / 5}, {largest}});
    const std::size_t most_bytes = transport.scope.by_depth(mebibyte, 24 * mebibyte, 256 * mebibyte);
    const std::size_t most_messages = transport.scope.by_depth(1500U, 70'000U, 300'000U);
    for (int round = 0; const std::vector<std::size_t>& sizes : series) {
        const int target = round++ % transport.size;
        transport.trying(
            fmt::format("messages of up to {} bytes to rank {}, which does not poll", std::ranges::max(sizes), target));
        const std::size_t mean = std::reduce(sizes.begin(), sizes.end()) / sizes.size();
        Flood(transport, target, sizes).run(std::clamp<std::size_t>(most_bytes / (mean + 1), 8, most_messages));
    }
}

}  // namespace tenon::check::bare
