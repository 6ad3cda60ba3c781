#pragma once

#include "framework/framework.hpp"
#include "framework/host.hpp"
#include "framework/meter.hpp"
#include "framework/module.hpp"
#include "mca_params/registry.hpp"

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace tenon::framework {

/// A loaded component: its module, descriptor, framework table and host services. Construction checks them and declares
/// the component's parameters.
class Component {
public:
    /// Throws std::invalid_argument if the module cannot be used, and SettingError for a wrong value of one of its
    /// parameters.
    Component(const Framework& framework, std::string name, ModuleLocation location, params::Registry& registry);

    [[nodiscard]] const Framework& framework() const { return framework_; }
    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] const ModuleLocation& location() const { return location_; }
    [[nodiscard]] const std::filesystem::path& file() const { return location_.file; }
    [[nodiscard]] std::string version() const;
    [[nodiscard]] std::string description() const;
    [[nodiscard]] std::vector<std::string> variables() const;
    [[nodiscard]] bool needs_hardware() const { return (descriptor_.flags & TENON_COMPONENT_NEEDS_HARDWARE) != 0; }
    [[nodiscard]] bool wraps() const { return (descriptor_.flags & TENON_COMPONENT_WRAPS) != 0; }
    [[nodiscard]] const Table& table() const { return table_; }
    [[nodiscard]] Host& host() { return host_; }
    [[nodiscard]] const Host& host() const { return host_; }

    /// Null until `start_metering`. Objects read this pointer when they are created, so metering must start before the
    /// component creates any.
    [[nodiscard]] Meter* meter() const { return meter_.get(); }
    void start_metering() { meter_ = std::make_unique<Meter>(); }

    /// Throws for any status but TENON_OK. `entry` names the table entry that returned the status, for the message.
    void expect_ok(tenon_status status, const char* entry) const {
        if (status != TENON_OK) [[unlikely]]
            throw_failure(status, entry);
    }

    /// True for TENON_OK and false for `not_yet`. Throws for any other status.
    bool ok_unless(tenon_status not_yet, tenon_status status, const char* entry) const {
        if (status == not_yet) return false;
        expect_ok(status, entry);
        return true;
    }

    /// "coll ring 0.1.0 (/usr/lib/tenon/tenon_coll_ring.so)"
    [[nodiscard]] std::string identity() const;

    /// The message for a breach of the contract. `deed` goes on from the identity, as in "has used flag 7". `clause`
    /// begins with the header's name.
    [[nodiscard]] std::string blame(std::string_view deed, std::string_view clause) const;

    /// Prints that message and ends the process. This is for the validators, which often have no caller to tell.
    [[noreturn]] void halt_for(std::string_view deed, std::string_view clause) const noexcept;

    /// Returns `status` if the entry at that offset may return it. Otherwise it fails with the blame as the reason.
    [[nodiscard]] tenon_status vet(tenon_status status, std::size_t offset) const noexcept;

private:
    /// Throws OutOfMemory, UsageError or Error, with the text of `take_reason`.
    [[noreturn]] void throw_failure(tenon_status status, const char* entry) const;

    [[nodiscard]] tenon_component read_descriptor() const;
    void declare_parameters(params::Registry& registry) const;

    const Framework& framework_;
    std::string name_;
    ModuleLocation location_;
    Module module_;
    Host host_;
    tenon_component descriptor_;
    Table table_;
    std::unique_ptr<Meter> meter_;
};

}  // namespace tenon::framework
