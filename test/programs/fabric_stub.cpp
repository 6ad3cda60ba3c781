// Preloaded, it makes libfabric offer providers of cards that this machine lacks. They are all libfabric's TCP on
// loopback, under another name. It writes what each rank does with them into the file fabric.RANK.
//
//   FABRIC_STUB          the entries to list first, as PROVIDER/FABRIC/DOMAIN, separated by spaces
//   FABRIC_STUB_BROKEN   a provider whose domains do not open
//
// As the manuals say, cxi opens only with a key from the launcher, and verbs lists a card under its InfiniBand address.
#include <dlfcn.h>
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>
#include <string>

namespace {

template <class Function>
Function* real(const char* name) {
    return reinterpret_cast<Function*>(::dlsym(::dlopen("libfabric.so.1", RTLD_NOW | RTLD_NOLOAD), name));
}

std::string variable(const char* name) {
    const char* const value = std::getenv(name);
    return value == nullptr ? "" : value;
}

void note(const std::string& line) { std::ofstream("fabric." + variable("PMIX_RANK"), std::ios::app) << line << '\n'; }

void rename(char*& name, const std::string& text) {
    std::free(name);  // NOLINT(cppcoreguidelines-no-malloc): libfabric's own
    name = ::strdup(text.c_str());
}

fi_info* loopback = nullptr;
fi_ops_fabric real_fabric;
fi_ops_domain real_domain;
fi_ops_rma real_rma;

int open_endpoint(fid_domain* domain, fi_info* /*info*/, fid_ep** made, void* context) {
    const int result = real_domain.endpoint(domain, loopback, made, context);
    if (result != 0) return result;
    static fi_ops_rma rma;
    rma = real_rma = *(*made)->rma;
    rma.writemsg = [](fid_ep* endpoint, const fi_msg_rma* message, std::uint64_t flags) {
        const ssize_t posted = real_rma.writemsg(endpoint, message, flags);
        if (posted == 0) note("write " + std::to_string(message->rma_iov->len));
        return posted;
    };
    rma.read = [](fid_ep* endpoint, void* into, std::size_t size, void* descriptor, fi_addr_t peer,
                  std::uint64_t address, std::uint64_t key, void* operation) {
        const ssize_t posted = real_rma.read(endpoint, into, size, descriptor, peer, address, key, operation);
        if (posted == 0) note("read " + std::to_string(size));
        return posted;
    };
    (*made)->rma = &rma;
    return 0;
}

int open_domain(fid_fabric* fabric, fi_info* info, fid_domain** made, void* context) {
    const std::string provider = info->fabric_attr->prov_name;
    note("open " + provider + '/' + info->fabric_attr->name + '/' + info->domain_attr->name);
    note((info->caps & FI_LOCAL_COMM) != 0 ? "local" : "remote only");
    if (provider == variable("FABRIC_STUB_BROKEN")) return -FI_EIO;
    if (provider == "cxi" && variable("SLINGSHOT_VNIS").empty()) return -FI_ENOSYS;
    const int result = real_fabric.domain(fabric, loopback, made, context);
    if (result != 0) return result;
    static fi_ops_domain operations;
    operations = real_domain = *(*made)->ops;
    operations.endpoint = open_endpoint;
    (*made)->ops = &operations;
    return 0;
}

}  // namespace

// It says that it is a later libfabric, to show which version Tenon asks those for.
extern "C" [[gnu::visibility("default")]] std::uint32_t fi_version() { return FI_VERSION(2, 1); }

extern "C" [[gnu::visibility("default")]] int fi_getinfo(std::uint32_t version, const char* node, const char* service,
                                                         std::uint64_t flags, const fi_info* hints, fi_info** info) {
    // libfabric's own layers ask for the provider beneath them, with flags.
    if (flags != 0) return real<decltype(fi_getinfo)>("fi_getinfo")(version, node, service, flags, hints, info);
    note("version " + std::to_string(FI_MAJOR(version)) + '.' + std::to_string(FI_MINOR(version)));
    for (char** one = environ; *one != nullptr; ++one) {
        if (std::string_view(*one).starts_with("FI_")) note(*one);
    }
    const int result = real<decltype(fi_getinfo)>("fi_getinfo")(FI_VERSION(1, 11), node, service, flags, hints, info);
    if (result != 0) return result;
    for (const fi_info* one = *info; one != nullptr && loopback == nullptr; one = one->next) {
        if (std::string_view(one->fabric_attr->prov_name).starts_with("tcp") &&
            std::string_view(one->domain_attr->name) == "lo" && one->addr_format == FI_SOCKADDR_IN)
            loopback = real<decltype(fi_dupinfo)>("fi_dupinfo")(one);
    }
    std::istringstream entries(variable("FABRIC_STUB"));
    std::string provider;
    std::string fabric;
    std::string domain;
    while (std::getline(entries >> std::ws, provider, '/') && std::getline(entries, fabric, '/') && entries >> domain) {
        fi_info* const entry = real<decltype(fi_dupinfo)>("fi_dupinfo")(loopback);
        rename(entry->fabric_attr->prov_name, provider);
        rename(entry->fabric_attr->name, fabric);
        rename(entry->domain_attr->name, domain);
        entry->addr_format = provider.starts_with("verbs") ? FI_SOCKADDR_IB : FI_FORMAT_UNSPEC;
        entry->caps |= FI_LOCAL_COMM | FI_REMOTE_COMM;
        entry->next = *info;
        *info = entry;
        info = &entry->next;
    }
    return 0;
}

extern "C" [[gnu::visibility("default")]] int fi_fabric(fi_fabric_attr* attr, fid_fabric** fabric, void* context) {
    const bool is_stub = variable("FABRIC_STUB").find(std::string(attr->prov_name) + '/') != std::string::npos;
    const int result = real<decltype(fi_fabric)>("fi_fabric")(is_stub ? loopback->fabric_attr : attr, fabric, context);
    if (result != 0 || !is_stub) return result;
    static fi_ops_fabric operations;
    operations = real_fabric = *(*fabric)->ops;
    operations.domain = open_domain;
    (*fabric)->ops = &operations;
    return 0;
}
