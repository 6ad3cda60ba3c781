#pragma once

#include "base/procedures/docket.hpp"
#include "base/procedures/service.hpp"

#include <memory>
#include <vector>

namespace tenon::base {

class Exchange;

/// A call that has arrived, as the task that runs and answers it.
class Errand final : public detail::FutureState {
public:
    /// `caller` is a rank of the world. Nobody holds a future of it, so it has only the producer's reference.
    static Errand& make(Exchange& exchange, std::shared_ptr<Service> service, int caller, const Docket& docket,
                        std::vector<std::byte> arguments);

    [[nodiscard]] Service& service() const { return *service_; }
    [[nodiscard]] const Docket& docket() const { return docket_; }

private:
    Errand(Exchange& exchange, std::shared_ptr<Service> service, int caller, const Docket& docket,
           std::vector<std::byte> arguments);

    void execute() override;
    void give_up(std::exception_ptr error, bool is_cancelled) noexcept override;
    Future<void> end_after(Future<void> served, detail::StateReference self);
    void end(const std::exception_ptr& error) noexcept;

    Exchange& exchange_;
    std::shared_ptr<Service> service_;
    int caller_;
    Docket docket_;
    std::vector<std::byte> arguments_;
    std::shared_ptr<detail::ProcedureBody> body_;  // while it runs
    Writer result_;
};

inline constexpr const char* procedure_is_gone =
    "it was destroyed there, or the Runtime was, before the call began. Call drain() first, or pass a barrier once all "
    "ranks have their answers";

}  // namespace tenon::base
