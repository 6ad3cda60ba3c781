#include "tools/check/cases/bare_pacer.hpp"

#include <sys/mman.h>

#include <cstring>

namespace tenon::check::bare {
namespace {

/// Overwrites the stack below the caller, where pieces that were a local variable of `next` would lie.
[[gnu::noinline]] void overwrite_stack() {
    std::array<std::uint64_t, 128> room;
    for (volatile std::uint64_t& word : room) word = UINT64_MAX;
}

}  // namespace

BarePacer::BarePacer(Standalone& standalone, const Options& options)
    : shape_(options.cluster.shape()),
      chunk_size_(options.chunk_size),
      chunk_size_text_(std::to_string(chunk_size_)),
      object_(
          standalone,
          [this](framework::Component& component) {
              std::int32_t priority = 0;
              framework::accept_or_decline(
                  component.table().as<Table>().query(component.host().table(), &shape_, &priority));
              return priority;
          },
          std::bind_front(&BarePacer::create, this)) {}

tenon_status BarePacer::create(const Table& table, const tenon_host* host, void** pacer) {
    using Copy = HostCopy<BarePacer>;
    Copy& copy = hosts_.emplace_back(Copy{*host, this, host});
    copy.parameter = [](const tenon_host* self, const char* name, tenon_value* value) {
        const Copy& own = Copy::of(self);
        const tenon_status status = own.original->parameter(own.original, name, value);
        if (status == TENON_OK && own.owner->chunk_size_ != 0 && std::string_view(name) == "pacer_chunk_size") {
            value->integer = static_cast<std::int64_t>(own.owner->chunk_size_);
            value->text = own.owner->chunk_size_text_.c_str();
        }
        return status;
    };
    return table.create(&copy, &shape_, pacer);
}

template <class Call>
void BarePacer::make(const Call& call) {
    given_ = nullptr;
    around_calls ? around_calls(call) : call();
}

// Names come back once the pacer is at rest, as they do in each step of a training loop.
void BarePacer::add(const Tensor& tensor) {
    if (left_.empty() && in_flight_.empty()) names_in_use_ = 0;
    const std::uint64_t id = ++last_id_;
    left_[id] = {.struct_size = sizeof(tenon_pacer_tensor),
                 .priority = tensor.priority,
                 .id = id,
                 .name = nullptr,
                 .bytes = tensor.elements * tensor.element_size,
                 .element_size = tensor.element_size,
                 .kind = tensor.kind};
    pass(left_[id], tensor.name.empty() ? "layer." + std::to_string(++names_in_use_) : tensor.name);
}

void BarePacer::pass(tenon_pacer_tensor tensor, const std::string& name) {
    tensor.name = name.c_str();
    const tenon_pacer_tensor* passed = &tensor;
    if (!tensor_page.empty()) {
        ::mprotect(tensor_page.data(), tensor_page.size(), PROT_READ | PROT_WRITE);
        tensor.name =
            static_cast<char*>(std::memcpy(tensor_page.last(name.size() + 1).data(), name.c_str(), name.size() + 1));
        passed = new (tensor_page.data()) tenon_pacer_tensor(tensor);
    }
    make([&] { is_ok(object_.call(&Table::add, passed), "add"); });
    if (!tensor_page.empty()) ::mprotect(tensor_page.data(), tensor_page.size(), PROT_NONE);
}

bool BarePacer::take_chunk() {
    const tenon_pacer_load load{sizeof load, static_cast<std::uint32_t>(in_flight_.size()), bytes_in_flight_};
    const tenon_pacer_piece* pieces = nullptr;
    std::size_t count = 0;
    bool has_chunk = false;
    make([&] {
        has_chunk = is_ok(object_.call(&Table::next, &load, &pieces, &count), "next", TENON_RETRY);
        overwrite_stack();
        if (!has_chunk) return;
        expect(pieces != nullptr && count != 0, "next returned TENON_OK, and no pieces");
        expect(count <= left_.size(), "a chunk had {} pieces, while {} tensors had bytes left", count, left_.size());
        chunk_.assign(pieces, pieces + count);
    });
    expect(has_chunk || !in_flight_.empty() || left_.empty(), "it held back {} tensors although nothing was in flight",
           left_.size());
    if (!has_chunk) return false;
    given_ = pieces;
    bytes_in_flight_ += in_flight_.emplace_back(check_chunk());
    return true;
}

// Returns the chunk's bytes.
std::uint64_t BarePacer::check_chunk() {
    if (chunk_.size() > 1) {
        std::vector<tenon_pacer_piece> sorted = chunk_;
        std::ranges::sort(sorted, {}, &tenon_pacer_piece::tensor);
        expect(std::ranges::adjacent_find(sorted, {}, &tenon_pacer_piece::tensor) == sorted.end(),
               "a chunk had two pieces of one tensor");
    }
    std::uint64_t bytes = 0;
    std::optional<std::uint64_t> kind;
    for (const tenon_pacer_piece& piece : chunk_) {
        const auto found = left_.find(piece.tensor);
        expect(found != left_.end(), "it handed out tensor {}, which has no bytes left, or was never added",
               piece.tensor);
        tenon_pacer_tensor& tensor = found->second;
        expect(piece.bytes != 0 && piece.bytes % tensor.element_size == 0 && piece.bytes <= tensor.bytes,
               "it handed out {} bytes of a tensor that had {} left, in elements of {}", piece.bytes, tensor.bytes,
               tensor.element_size);
        expect(!kind || (*kind == tensor.kind && tensor.kind != 0),
               "it fused tensors that may not share a chunk: of the kinds {:#x} and {:#x}", kind.value_or(0),
               tensor.kind);
        kind = tensor.kind;
        bytes += piece.bytes;
        tensor.bytes -= piece.bytes;
        if (tensor.bytes == 0) left_.erase(found);
    }
    return bytes;
}

void BarePacer::check_pieces() const {
    expect(given_ == nullptr || std::memcmp(given_, chunk_.data(), chunk_.size() * sizeof *given_) == 0,
           "the pieces of a chunk changed before the next call of their pacer");
}

void BarePacer::take_chunks(std::size_t most_in_flight) {
    while (in_flight_.size() < most_in_flight && take_chunk()) continue;
}

void BarePacer::end_chunks(std::size_t count) {
    for (; count != 0 && !in_flight_.empty(); --count, in_flight_.pop_front()) bytes_in_flight_ -= in_flight_.front();
}

std::uint64_t BarePacer::drain() {
    for (std::uint64_t chunks = 0;; ++chunks) {
        take_chunks();
        if (in_flight_.empty()) return chunks;
        end_chunks(1);
    }
}

}  // namespace tenon::check::bare
