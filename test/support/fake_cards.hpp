#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <utility>

namespace tenon::test {

/// Builds the parts of /sys and /dev that Linux shows for RDMA cards, under a folder.
class FakeCards {
public:
    explicit FakeCards(std::filesystem::path root) : root_(std::move(root)) {
        for (const char* folder : {"sys/class", "dev"}) std::filesystem::create_directories(root_ / folder);
    }

    [[nodiscard]] const std::filesystem::path& root() const { return root_; }

    /// Adds an active port. `interface` may be empty.
    void add_port(const std::string& card, int port, const std::string& link_layer,
                  const std::string& interface) const {
        const std::string folder = "sys/class/infiniband/" + card + "/ports/" + std::to_string(port);
        write("sys/class/infiniband_verbs/uverbs-" + card + "/ibdev", card);
        write("dev/infiniband/uverbs-" + card, "");
        write(folder + "/state", "4: ACTIVE");
        write(folder + "/rate", "100 Gb/sec (4X EDR)");
        write(folder + "/link_layer", link_layer);
        write(folder + "/gids/0", "fe80:0000:0000:0000:0002:c903:0000:000" + std::to_string(port));
        if (link_layer == "Ethernet") {
            write(folder + "/gid_attrs/ndevs/0", interface);
        } else if (!interface.empty()) {
            write("sys/class/infiniband/" + card + "/device/net/" + interface + "/dev_port", std::to_string(port - 1));
        }
    }

    void add_efa(const std::string& card) const {
        add_port(card, 1, "Unknown", "");
        const std::filesystem::path device = root_ / "sys/class/infiniband" / card / "device";
        std::filesystem::create_directories(device);
        std::filesystem::create_symlink("../../bus/pci/drivers/efa", device / "driver");
    }

    void add_cxi(const std::string& card, const std::string& interface) const {
        write("sys/class/cxi/" + card + "/device/net/" + interface + "/operstate", "up");
        write("dev/" + card, "");
    }

    /// Puts a bond or a VLAN on top of an interface.
    void stack(const std::string& upper, const std::string& lower) const {
        write("sys/class/net/" + lower + "/upper_" + upper, "");
    }

    void write(const std::string& file, const std::string& line) const {
        std::filesystem::create_directories((root_ / file).parent_path());
        std::ofstream(root_ / file) << line << '\n';
    }

private:
    std::filesystem::path root_;
};

}  // namespace tenon::test
