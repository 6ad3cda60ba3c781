#include "framework/transport/job_blobs.hpp"

#include "framework/transport/transport.hpp"

#include <tenon/error.hpp>

namespace tenon::framework {
namespace {

constexpr std::size_t room_for_blob = 4096;
constexpr char blob_sign = '+';
constexpr char failure_sign = '-';

std::string prepare_blob(const Component& component) {
    std::string blob(room_for_blob, '\0');
    std::size_t size = blob.size();
    const auto& table = component.table().as<tenon_transport_table>();
    if (table.prepare_job(component.host().table(), blob.data(), &size) != TENON_OK)
        return failure_sign + take_reason();
    if (size > blob.size()) return failure_sign + std::string("its blob is longer than the room for it");
    return blob_sign + blob.substr(0, size);
}

}  // namespace

std::map<std::string, std::string> prepare_job_blobs(const Configuration& configuration,
                                                     const std::function<bool(const std::string&)>& is_wanted) {
    std::map<std::string, std::string> blobs;
    const Filter filter = configuration.filter(transport_framework());
    for (const Component* component : configuration.catalog().components(transport_framework())) {
        const std::string key = blob_key(component->host().owner());
        if (filter.allows(component->name()) && component->table().has("prepare_job") && is_wanted(key))
            blobs[key] = prepare_blob(*component);
    }
    return blobs;
}

std::string_view open_job_blob(const std::string& value) {
    if (!value.starts_with(blob_sign)) throw Error("it failed to prepare the job: " + value.substr(1));
    return std::string_view(value).substr(1);
}

}  // namespace tenon::framework
