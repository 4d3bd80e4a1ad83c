// Not for direct use: carries a handler across the library's boundary without allocating.
#pragma once

#include <memory>

namespace fanfare::detail {

template <typename Argument>
class Callback {
 public:
  template <typename Handler>
  static Callback to(Handler& handler) {
    return {std::addressof(handler), [](const void* target, const Argument& argument) {
              (*static_cast<Handler*>(const_cast<void*>(target)))(argument);
            }};
  }

  void operator()(const Argument& argument) const { call_(target_, argument); }

 private:
  using Call = void (*)(const void*, const Argument&);
  Callback(const void* target, Call call) : target_(target), call_(call) {}

  const void* target_;
  Call call_;
};

}  // namespace fanfare::detail
