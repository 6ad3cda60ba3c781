#pragma once

#include <memory>
#include <type_traits>

namespace tenon::detail {

template <class Signature>
class FunctionRef;

/// A non-owning reference to a callable. It passes one to the library for the length of a call, with no allocation.
template <class Result, class... Arguments>
class FunctionRef<Result(Arguments...)> {
public:
    template <class Callable>
        requires(!std::is_same_v<std::remove_const_t<Callable>, FunctionRef>)
    explicit FunctionRef(Callable& callable) noexcept
        : callable_(std::addressof(callable)), call_([](const void* erased, Arguments... arguments) -> Result {
              return (*static_cast<Callable*>(const_cast<void*>(erased)))(arguments...);
          }) {}

    Result operator()(Arguments... arguments) const { return call_(callable_, arguments...); }

private:
    const void* callable_;
    Result (*call_)(const void*, Arguments...);
};

}  // namespace tenon::detail
