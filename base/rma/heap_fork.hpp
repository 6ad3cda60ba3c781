// Gives a child of fork() this rank's arrays as they were, in memory of its own.
//
// A private heap that no network card pins is inherited like any other memory, and nothing is copied here. Shared pages
// cannot be copied on write, since other processes write them too. Nor can pinned ones, since the parent's write would
// move it off the page that the card uses. Such a heap is kept from the child, and then:
//
//     before the fork    check that the memory is there, and copy the arrays' touched pages to a private mapping
//     in the parent      unmap the copy
//     in the child       drop the node's shared memory, and move the copy to the heap's address
//
// system(), popen(), posix_spawn() and vfork() run no fork handlers, so they copy nothing.
#pragma once

#include "utils/mapping.hpp"

#include <cstddef>
#include <cstdint>
#include <string>

namespace tenon::base {

class Heap;

class HeapFork {
public:
    enum class Method : std::uint8_t {
        inherit,
        copy,
        view,  ///< a private mapping of the node's file, which shows later writes to the pages that the child leaves
    };

    HeapFork(Heap& heap, Method method);
    HeapFork(const HeapFork&) = delete;
    HeapFork& operator=(const HeapFork&) = delete;
    ~HeapFork();

    /// Whether this process is a child of the one that made the heap.
    [[nodiscard]] bool is_in_child() const { return is_in_child_; }

private:
    struct Registry;
    static Registry& registry();

    void prepare() noexcept;
    void finish_in_parent() noexcept;
    void finish_in_child() noexcept;

    /// Returns an empty string, or why there is no copy.
    std::string copy_arrays();

    Heap& heap_;
    Method method_;
    std::size_t extent_ = 0;  // the bytes of the heap that the child gets
    utils::Mapping copy_;
    bool has_warned_ = false;
    bool is_in_child_ = false;
};

}  // namespace tenon::base
