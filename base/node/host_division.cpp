#include "base/node/host_division.hpp"

#include "base/node/backing_file.hpp"
#include "base/topology/limits.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <optional>
#include <string>

namespace tenon::base {
namespace {

/// Identifies this process's network namespace among those of all machines. It is empty without /proc.
std::string network_namespace() {
    std::string boot;
    struct stat status{};
    if (::stat("/proc/self/ns/net", &status) != 0 || !(std::ifstream("/proc/sys/kernel/random/boot_id") >> boot))
        return "";
    return fmt::format("{} {}", boot, status.st_ino);
}

struct Offer {
    static Offer unpacked(const std::string& packed) {
        const utils::StringList fields = utils::unpack(packed);
        return {fields.at(0), fields.at(1), fields.at(2), fields.at(3), fields.at(4), fields.at(5)};
    }
    [[nodiscard]] std::string packed() const { return utils::pack({memfd, path, network, cpus, quota_group, barrier}); }

    // Two machines may have one name, and a container may have a network of its own.
    [[nodiscard]] bool is_on_host_of(const Offer& other) const {
        return network == other.network || network.empty() || other.network.empty();
    }

    std::string memfd;
    std::string path;
    std::string network;
    std::string cpus;
    std::string quota_group;
    std::string barrier;
};

class HostDivision {
public:
    HostDivision(Bootstrap& bootstrap, bool may_use_memfd, std::filesystem::path folder)
        : bootstrap_(bootstrap),
          rank_(bootstrap.proc_info().rank),
          may_use_memfd_(may_use_memfd),
          folder_(std::move(folder)) {}

    void make_offer() {
        if (may_use_memfd_) own_memfd_ = create_memfd();
        const std::string& path = own_file_.emplace(bootstrap_, folder_, !own_memfd_).path();
        own_ = {.memfd = handle_of(own_memfd_),
                .path = path,
                .network = network_namespace(),
                .cpus = describe(allowed_cpus()),
                .quota_group = std::to_string(cpu_quota_group()),
                .barrier = barrier_.open()};
        bootstrap_.put("offer", own_.packed());
    }

    void choose() {
        for (const int rank : bootstrap_.proc_info().host_ranks) {
            const Offer offer = rank == rank_ ? own_ : Offer::unpacked(bootstrap_.get(rank, "offer"));
            if (!offer.is_on_host_of(own_)) continue;
            offers_.emplace(rank, offer);
            if (rank > rank_ || memfd_ || named_file_) continue;
            if (may_use_memfd_) memfd_ = rank == rank_ ? std::move(own_memfd_) : open_memfd(offer.memfd);
            named_file_ = open_named_file(offer.path);
            choice_ = {rank, static_cast<bool>(memfd_), static_cast<bool>(named_file_)};
        }
        if (!memfd_ && !named_file_) throw Error("the node's shared memory file has been removed: " + own_.path);
        bootstrap_.put("choice", utils::pack({std::to_string(choice_.owner), choice_.has_memfd ? "memfd" : "",
                                              choice_.has_named_file ? "file" : ""}));
    }

    DividedHost conclude() && {
        std::vector<FileChoice> choices;
        choices.reserve(offers_.size());
        for (const auto& [rank, offer] : offers_) choices.push_back(choice_of(rank));
        const bool is_memfd = uses_memfd(choice_, choices);

        std::vector<int> local_ranks;
        std::vector<int> host_ranks;
        std::vector<CpuSet> cpus;
        std::size_t quota_sharers = 0;
        for (const auto& [rank, offer] : offers_) {
            const FileChoice& choice = choices[host_ranks.size()];
            if (choice.owner == choice_.owner && uses_memfd(choice, choices) == is_memfd) {
                local_ranks.push_back(rank);
            } else {
                barrier_.add(offer.barrier);
            }
            host_ranks.push_back(rank);
            cpus.push_back(parse_cpus(offer.cpus).value());
            if (offer.quota_group == own_.quota_group) ++quota_sharers;
        }
        bootstrap_.regroup(std::move(local_ranks), std::move(host_ranks));
        return {is_memfd ? NodeFile{std::move(memfd_), memfd_location} : NodeFile{std::move(named_file_), folder_},
                std::move(cpus), quota_sharers, std::move(barrier_)};
    }

private:
    [[nodiscard]] FileChoice choice_of(int rank) const {
        if (rank == rank_) return choice_;
        const utils::StringList fields = utils::unpack(bootstrap_.get(rank, "choice"));
        return {std::stoi(fields.at(0)), !fields.at(1).empty(), !fields.at(2).empty()};
    }

    Bootstrap& bootstrap_;
    int rank_;
    bool may_use_memfd_;
    std::filesystem::path folder_;
    utils::FileDescriptor own_memfd_;
    std::optional<NamedFile> own_file_;
    HostBarrier barrier_;
    Offer own_;
    std::map<int, Offer> offers_;  // of the ranks on this host
    FileChoice choice_{};
    utils::FileDescriptor memfd_;  // these two are the chosen files
    utils::FileDescriptor named_file_;
};

}  // namespace

DividedHost divide_host(Bootstrap& bootstrap, BootstrapAgreement& agreement, bool may_use_memfd,
                        const std::filesystem::path& folder) {
    HostDivision division(bootstrap, may_use_memfd, folder);
    agreement.attempt([&] { division.make_offer(); });
    agreement.agree();
    agreement.attempt([&] { division.choose(); });
    agreement.agree();
    return std::move(division).conclude();
}

bool uses_memfd(const FileChoice& own, std::span<const FileChoice> all) {
    return !own.has_named_file ||
           std::ranges::all_of(all, [&](const FileChoice& one) { return one.owner != own.owner || one.has_memfd; });
}

}  // namespace tenon::base
