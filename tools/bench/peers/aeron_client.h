// Aeron's C client, with its C driver embedded. The driver reads its settings from the environment.
#pragma once

#include <aeron_counters.h>
#include <aeronc.h>
#include <aeronmd.h>

#include <cstdlib>

#include "tools/bench/measure.h"

namespace fanfare::bench {

class AeronClient {
 public:
  // Without a driver of its own, it uses that of another process.
  explicit AeronClient(bool with_driver = true) {
    if (with_driver) {
      const char* mode = std::getenv("AERON_THREADING_MODE");
      invoked_ = mode != nullptr && std::string_view{mode} == "INVOKER";
      check(aeron_driver_context_init(&driver_context_));
      check(aeron_driver_init(&driver_, driver_context_));
      check(aeron_driver_start(driver_, invoked_));
    }
    check(aeron_context_init(&context_));
    check(aeron_context_set_use_conductor_agent_invoker(context_, true));
    check(aeron_init(&client_, context_));
    check(aeron_start(client_));
  }
  AeronClient(const AeronClient&) = delete;
  AeronClient& operator=(const AeronClient&) = delete;

  ~AeronClient() {
    aeron_close(client_);
    aeron_context_close(context_);
    if (driver_ == nullptr) return;
    aeron_driver_close(driver_);
    aeron_driver_context_close(driver_context_);
  }

  aeron_subscription_t* subscribe(const std::string& channel, int32_t stream) {
    aeron_async_add_subscription_t* adding = nullptr;
    check(aeron_async_add_subscription(&adding, client_, channel.c_str(), stream, nullptr, nullptr, nullptr, nullptr));
    aeron_subscription_t* subscription = nullptr;
    while (check(aeron_async_add_subscription_poll(&subscription, adding)) == 0) conduct();
    return subscription;
  }

  aeron_exclusive_publication_t* publish(const std::string& channel, int32_t stream) {
    aeron_async_add_exclusive_publication_t* adding = nullptr;
    check(aeron_async_add_exclusive_publication(&adding, client_, channel.c_str(), stream));
    aeron_exclusive_publication_t* publication = nullptr;
    while (check(aeron_async_add_exclusive_publication_poll(&publication, adding)) == 0) conduct();
    return publication;
  }

  // Each returns whether there was work. The first drives the driver, unless that has threads, and the second both.
  bool drive() { return invoked_ && aeron_driver_main_do_work(driver_) > 0; }
  bool conduct() {
    const bool driven = drive();
    return aeron_main_do_work(client_) > 0 || driven;
  }

  uint64_t counter(int32_t id) { return *aeron_counters_reader_addr(aeron_counters_reader(client_), id); }

 private:
  static int check(int result) {
    if (result < 0) throw std::runtime_error{std::string{"Aeron: "} + aeron_errmsg()};
    return result;
  }

  bool invoked_ = false;
  aeron_driver_context_t* driver_context_ = nullptr;
  aeron_driver_t* driver_ = nullptr;
  aeron_context_t* context_ = nullptr;
  aeron_t* client_ = nullptr;
};

inline bool offer(aeron_exclusive_publication_t* publication, Bytes message) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(message.data());
  return aeron_exclusive_publication_offer(publication, bytes, message.size(), nullptr, nullptr) >= 0;
}

template <typename OnMessage>
void take(aeron_subscription_t* subscription, OnMessage& on_message) {
  const auto handler = [](void* state, const uint8_t* bytes, size_t size, aeron_header_t*) {
    (*static_cast<OnMessage*>(state))(std::as_bytes(std::span{bytes, size}));
  };
  aeron_subscription_poll(subscription, handler, &on_message, 1024);
}

}  // namespace fanfare::bench
