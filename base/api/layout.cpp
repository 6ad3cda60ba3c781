#include <tenon/layout.hpp>

#include <tenon/error.hpp>

namespace tenon {
namespace {

/// Returns a * b + c. Throws UsageError on overflow.
std::size_t checked(std::size_t a, std::size_t b, std::size_t c) {
    std::size_t result = 0;
    if (__builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result)) {
        throw UsageError("a layout reaches beyond the largest index. Offsets and strides cannot be negative");
    }
    return result;
}

}  // namespace

Layout Layout::contiguous(std::size_t offset, std::size_t length) {
    Layout layout;
    layout.append({offset, length});
    return layout;
}

Layout Layout::strided(std::size_t offset, std::size_t count, std::size_t stride, std::size_t length) {
    return contiguous(offset, length).repeated(count, stride);
}

Layout Layout::indexed(const std::vector<std::size_t>& indices) {
    Layout layout;
    for (const std::size_t index : indices) layout.append({index, 1});
    return layout;
}

Layout Layout::of_runs(const std::vector<Run>& runs) {
    Layout layout;
    for (const Run& run : runs) layout.append(run);
    return layout;
}

Layout Layout::repeated(std::size_t count, std::size_t stride) const {
    Layout layout;
    if (count == 0 || size_ == 0) return layout;
    if (count == 1) return *this;
    const std::size_t size = checked(count, size_, 0);
    const std::size_t extent = checked(count - 1, stride, extent_);
    for_each_run([&](std::size_t offset, std::size_t length) { layout.append({offset, length}); });
    if (layout.pattern_.size() == 1 && stride == size_) return contiguous(layout.pattern_.front().offset, size);

    layout.count_ = count;
    layout.stride_ = stride;
    layout.size_ = size;
    layout.extent_ = extent;
    layout.is_monotonic_ &= layout.pattern_.back().offset <= layout.pattern_.front().offset + stride;
    return layout;
}

void Layout::append(Run run) {
    if (run.length == 0) return;
    extent_ = std::max(extent_, checked(1, run.offset, run.length));
    size_ = checked(1, size_, run.length);
    if (!pattern_.empty()) {
        Run& last = pattern_.back();
        is_monotonic_ &= last.offset <= run.offset;
        if (last.offset + last.length == run.offset) {
            last.length += run.length;
            return;
        }
    }
    pattern_.push_back(run);
}

}  // namespace tenon
