// The case for `reserve`, `commit` and `decommit`.
#include "tools/check/cases/case.hpp"
#include "tools/check/transport/cases.hpp"
#include "tools/check/transport/pattern.hpp"
#include "tools/check/transport/window.hpp"

#include <optional>

namespace tenon::check::bare {
namespace {

/// Commits and frees ranges of some pages, and remembers what each committed page should hold.
class PageModel {
public:
    PageModel(BareTransport& transport, std::size_t offset, std::size_t count)
        : transport_(transport), offset_(offset), contents_(count) {}

    void commit(std::size_t first, std::size_t count) {
        transport_->commit(pages(first, count));
        for (std::size_t page = first; page < first + count; ++page) {
            if (!contents_[page]) contents_[page] = Pattern::constant(0);
        }
        verify("commit", first, count);
        for (std::size_t page = first; page < first + count; ++page) {
            contents_[page] = Pattern::random(static_cast<std::uint64_t>(transport_.rank), offset_, ++writes_);
            contents_[page]->fill(pages(page, 1));
        }
    }

    void decommit(std::size_t first, std::size_t count) {
        transport_->decommit(pages(first, count));
        std::ranges::fill(std::span(contents_).subspan(first, count), std::nullopt);
        verify("decommit", first, count);
    }

    void take_random_steps(std::size_t steps) {
        for (std::size_t step = 0; step < steps; ++step) {
            const Pattern draws = Pattern::random(offset_, step);
            const std::size_t first = draws.word(0) % contents_.size();
            const std::size_t count = 1 + (draws.word(1) % (contents_.size() - first) >> draws.word(2) % 4);
            draws.word(3) % 5 < 3 ? commit(first, count) : decommit(first, count);
        }
    }

    void verify(const char* entry, std::size_t first, std::size_t count) const {
        const std::size_t base = offset_ / utils::page_size();
        for (std::size_t page = 0; page < contents_.size(); ++page) {
            const std::string difference = contents_[page] ? contents_[page]->difference(pages(page, 1)) : "";
            if (difference.empty()) continue;
            transport_.fail(fmt::format("after a {} of {} pages from page {} of the reservation, page {} is wrong: {}",
                                        entry, count, base + first, base + page, difference));
        }
    }

private:
    [[nodiscard]] std::span<std::byte> pages(std::size_t first, std::size_t count) const {
        return transport_.reserved().subspan(offset_ + first * utils::page_size(), count * utils::page_size());
    }

    BareTransport& transport_;
    std::size_t offset_;
    std::vector<std::optional<Pattern>> contents_;  // absent for a page that is not committed
    std::uint64_t writes_ = 0;
};

}  // namespace

void check_own_memory(BareTransport& transport) {
    const std::span<std::byte> reserved = transport.reserved();
    if (reserved.empty()) throw Skipped("it has no reserve, so the heap is the host's own");
    const std::size_t page = utils::page_size();
    if (reinterpret_cast<std::uintptr_t>(reserved.data()) % page != 0)
        transport.fail("reserve gave an address that is not page-aligned");

    transport.trying("the first and the last pages of each rank's reservation");
    constexpr std::size_t few = 8;
    std::array ends = {PageModel(transport, 0, few), PageModel(transport, reserved.size() - few * page, few)};
    for (PageModel& model : ends) {
        model.commit(0, 1);
        model.commit(0, few);
        model.decommit(2, 1);
        model.take_random_steps(20);
        model.commit(0, few);
    }
    transport.barrier_without_polling();
    for (PageModel& model : ends) {
        model.verify("peer's commit", 0, few);
        model.decommit(0, few);
    }

    transport.trying("large ranges of pages");
    const std::size_t many = std::min(reserved.size(), transport.is_quick() ? mebibyte : 9 * mebibyte) / page;
    PageModel large(transport, 0, many);
    large.commit(0, many);
    large.decommit(1, many - 2);
    large.commit(0, many);
    large.take_random_steps(transport.scope.by_depth(4U, 40U, 400U));
    large.decommit(0, many);

    transport.trying("neighbouring pages from several threads");
    transport.in_threads(3, [&](std::size_t thread) {
        PageModel model(transport, thread * few * page, few);
        model.take_random_steps(transport.scope.by_depth(20U, 1000U, 10'000U));
        model.decommit(0, few);
    });
}

}  // namespace tenon::check::bare
