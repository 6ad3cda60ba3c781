#pragma once

#include "base/messages/post_office.hpp"
#include "base/procedures/docket.hpp"
#include "base/procedures/unanswered.hpp"

#include <memory>
#include <unordered_map>
#include <vector>

namespace tenon::base {

class TaskPool;

/// Carries the calls and answers of all procedures, through one mailbox that lasts as long as the job. So every call
/// gets an answer, whatever has been destroyed in the meantime.
class Exchange final : public CallProgress {
public:
    Exchange(PostOffice& post_office, TaskPool& tasks, Members world);
    Exchange(const Exchange&) = delete;
    Exchange& operator=(const Exchange&) = delete;
    ~Exchange();

    /// Before the seal that makes it known.
    void add(std::shared_ptr<Service> service);

    /// Later calls are refused.
    void remove(const Service& service);
    void remove_all();

    /// After a team's seal. A call that a faster rank has made after that is held until then.
    void note_next_epoch();

    /// `rank` is one of the service's team.
    void call(int rank, Writer& arguments, Unanswered::Call call);

    /// Whether no call is unanswered, neither this rank's nor one that it has taken in.
    [[nodiscard]] bool is_idle() const { return unanswered_.is_empty() && !has_queued(); }

    bool receive() override { return post_office_.poll_only(mailbox_); }
    void fail(const std::exception_ptr& error) noexcept override { unanswered_.close(error); }

    // For an errand:
    void answer(int caller, std::uint64_t slot, Writer& result, const std::exception_ptr& error) noexcept;
    void note_end(Service& service) noexcept;

private:
    using Message = std::vector<std::byte>;

    void send(int rank, Writer& payload, const Docket& docket);
    void handle(int from, Message& message);
    void take_call(int from, const Docket& docket, Message& arguments);
    void take_answer(int from, const Docket& docket, utils::Bytes answer);
    void admit_early_ones();
    void admit(Errand& errand);

    PostOffice& post_office_;
    TaskPool& tasks_;
    MailboxState& mailbox_;
    int own_rank_;
    Unanswered unanswered_;

    utils::SpinLock lock_;
    std::unordered_map<std::uint64_t, std::shared_ptr<Service>> services_;
    std::vector<Errand*> early_;
};

}  // namespace tenon::base
