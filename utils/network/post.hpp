#pragma once

#include "utils/network/buffer_pool.hpp"
#include "utils/network/contacts.hpp"

#include <deque>
#include <vector>

namespace tenon::network {

/// A step that knows whose it is.
struct OwnedStep : Link::Step {
    bool is_message = false;
};

/// Messages, over one link. They are numbered and put back in order, since a library may finish a small one before a
/// large one. Those to this rank itself never reach the library.
class Post {
public:
    /// Begins every packet.
    struct Header {
        std::uint64_t token;  ///< which only the job knows
        std::uint64_t tag;
        std::int32_t source;  ///< inverted in a packet that only answers a rank's first
        std::uint32_t number;
    };

    Post(mca::Host host, Link& link, Contacts& contacts, BufferPool& pool);

    bool send(int rank, std::uint64_t tag, utils::Bytes payload);
    bool receive(tenon_message& message);
    void consume();

    void finish(OwnedStep& step) noexcept;
    [[nodiscard]] bool has_arrivals() { return !reordered_.empty() || link_.peek(); }
    [[nodiscard]] bool has_work() { return !to_self_.empty() || has_arrivals(); }
    [[nodiscard]] bool is_held_up() const { return !unanswered_.empty(); }

private:
    using Copies = std::deque<std::vector<std::byte>>;

    struct Sending : OwnedStep {
        Link::Local buffer;
    };

    bool post(Contact& contact, const Header& header, utils::Bytes payload);
    bool is_next(utils::Bytes packet);
    void answer_newcomers();

    mca::Host host_;
    Link& link_;
    Contacts& contacts_;
    BufferPool& pool_;
    std::deque<Sending> sendings_;
    std::vector<Sending*> idle_;
    Copies reordered_;  // they are due before any of the link's
    Copies to_self_;
    Copies* reading_ = nullptr;  // null for the link
    std::vector<Contact*> unanswered_;
    bool has_warned_ = false;
};

}  // namespace tenon::network
