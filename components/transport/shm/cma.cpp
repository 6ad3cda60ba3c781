#include "components/transport/shm/cma.hpp"

#include "components/transport/shm/cross_memory.hpp"
#include "utils/errno_text.hpp"
#include "utils/random_token.hpp"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace tenon::shm {
namespace {

constexpr const char* in_other_namespace = "the ranks are in different process namespaces";

/// Returns 0 if /proc does not tell.
std::uint64_t own_pid_namespace() {
    struct stat status{};
    return ::stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

}  // namespace

Cma::Cma(mca::Host host, bool enabled)
    : host_(host),
      enabled_(enabled),
      token_(utils::random_token()),
      reported_(reinterpret_cast<std::atomic<bool>*>(host.map_node_memory("reported", sizeof(std::atomic<bool>)))) {
    host.commit_node_memory(reported_, sizeof *reported_);
    // Under Yama only a process's ancestors may attach to it. This also admits the other descendants of its parent,
    // which are the node's other ranks. It fails harmlessly where there is no Yama.
    if (enabled && host.job().local_ranks > 1) ::prctl(PR_SET_PTRACER, ::getppid(), 0, 0, 0);
    host.publish("card", ProbeInfo{::getpid(), own_pid_namespace(), reinterpret_cast<std::uintptr_t>(&token_), token_});
}

void Cma::require_enabled() const {
    if (!enabled_) throw mca::Declined("transport_shm_single_copy is off");
}

pid_t Cma::probe(int rank) {
    require_enabled();
    const auto info = host_.lookup<ProbeInfo>(rank, "card");
    if (const std::uint64_t own = own_pid_namespace(); own != 0 && info.pid_namespace != 0 && own != info.pid_namespace)
        warn_and_decline(in_other_namespace);
    const auto process = static_cast<pid_t>(info.process);
    std::uint64_t token = 0;
    const int error =
        transfer_all(::process_vm_readv, process, std::as_writable_bytes(std::span(&token, 1)), info.address);
    if (error != EFAULT) check(error, "process_vm_readv");
    if (token != info.token) warn_and_decline(in_other_namespace);
    host_.log_detail("cross-memory attach reaches rank " + std::to_string(rank));
    return process;
}

void Cma::read(pid_t process, std::uintptr_t source, std::span<std::byte> target) {
    check(transfer_all(::process_vm_readv, process, target, source), "process_vm_readv");
}

void Cma::write(pid_t process, std::uintptr_t target, std::span<const std::byte> source) {
    const std::span unchanged(const_cast<std::byte*>(source.data()), source.size());
    check(transfer_all(::process_vm_writev, process, unchanged, target), "process_vm_writev");
}

void Cma::check(int error, const char* call) {
    if (error == EFAULT) throw mca::Declined("the memory is not mapped");  // its owner may have withdrawn it
    if (error != 0) warn_and_decline(std::string(call) + ": " + utils::errno_text(error));
}

void Cma::warn_and_decline(const std::string& why) {
    if (!reported_->exchange(true, std::memory_order_relaxed)) {
        host_.warn("cross-memory attach does not work here (" + why +
                   "), so large messages are copied through shared memory, which is slower. Let the ranks trace each "
                   "other (CAP_SYS_PTRACE in a container, exec in a wrapper script), or set transport_shm_single_copy "
                   "= false.");
    }
    throw mca::Declined(why);
}

}  // namespace tenon::shm
