// What crosses between C and C++: handles, failures, and values that both sides spell their own way.
#pragma once

#include <fanfare/fanfare.h>
#include <fanfare/fanfare_c.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <string_view>

#include "middleware/host/fork.h"
#include "middleware/host/out_of_memory.h"

struct fanfare_node {
  fanfare::Node node;
  fanfare::ForkMark process;
};

namespace fanfare::c_api {

fanfare_status fail(fanfare_status status, std::string_view message, fanfare_error* error) noexcept;
fanfare_event to_c(const Event& event) noexcept;

inline fanfare_text to_c(std::string_view text) noexcept { return {text.empty() ? "" : text.data(), text.size()}; }

inline std::chrono::nanoseconds to_timeout(int64_t timeout_ns) noexcept {
  return std::chrono::nanoseconds{std::max<int64_t>(timeout_ns, 0)};
}

// Runs `call` if its arguments are valid, and turns whatever it throws into a status.
template <typename Call>
fanfare_status guard(bool valid, fanfare_error* error, const Call& call) noexcept {
  if (!valid) return fail(FANFARE_INVALID_ARGUMENT, fanfare_status_text(FANFARE_INVALID_ARGUMENT), error);
  try {
    return reporting_out_of_memory(call);
  } catch (const ConfigError& exception) {
    return fail(FANFARE_CONFIG_ERROR, exception.what(), error);
  } catch (const std::exception& exception) {
    return fail(FANFARE_FAILED, exception.what(), error);
  } catch (...) {
    return fail(FANFARE_FAILED, "a handler threw an exception; handlers must return", error);
  }
}

// The same for a call that makes a handle, which is left null on failure.
template <typename Handle, typename Make>
fanfare_status make_handle(bool valid, Handle** handle, fanfare_error* error, const Make& make) noexcept {
  if (handle) *handle = nullptr;
  return guard(valid && handle, error, [&] {
    *handle = make();
    return FANFARE_OK;
  });
}

// The same for a call whose answer is optional.
template <typename Answer, typename Ask>
fanfare_status answer(bool valid, Answer* destination, fanfare_error* error, const Ask& ask) noexcept {
  Answer value{};
  const fanfare_status status = guard(valid, error, [&] {
    value = ask();
    return FANFARE_OK;
  });
  if (destination) *destination = value;
  return status;
}

// In a forked child, the C++ calls that cannot throw answer "nothing". C has a status to say why.
template <typename Handle>
fanfare_status closed_if_inherited(const Handle* handle, fanfare_status status) noexcept {
  return handle && handle->process.is_inherited() ? FANFARE_CLOSED : status;
}

// A child must not even free, because another thread may have held the allocator's lock when it was made.
template <typename Handle>
void destroy(Handle* handle) noexcept {
  if (handle && !handle->process.is_inherited()) delete handle;
}

}  // namespace fanfare::c_api
