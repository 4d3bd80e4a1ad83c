// Aeron's C client, with its C driver embedded. The driver reads its settings from the environment. `tools/dev compare`
// builds this only when it is given an installed Aeron.
#include <aeronc.h>
#include <aeronmd.h>

#include <cstdlib>

#include "tools/bench/peers/driver.h"

namespace fanfare::bench {
namespace {

class Aeron {
 public:
  static constexpr bool kReliable = true;

  // `where` is "ipc", for which the server's driver serves both sides, or this host's address.
  Aeron(const std::string& where, bool server) : ipc_(where == "ipc") {
    if (server || !ipc_) {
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

    const auto channel = [&](bool of_server) {
      const std::string group = of_server ? "239.255.2.1:40456" : "239.255.2.3:40457";
      return ipc_ ? "aeron:ipc" : "aeron:udp?endpoint=" + group + "|interface=" + where + "|fc=min";
    };
    aeron_async_add_subscription_t* subscribing = nullptr;
    check(aeron_async_add_subscription(&subscribing, client_, channel(!server).c_str(), server ? 1 : 2, nullptr,
                                       nullptr, nullptr, nullptr));
    while (check(aeron_async_add_subscription_poll(&subscription_, subscribing)) == 0) conduct();
    aeron_async_add_exclusive_publication_t* publishing = nullptr;
    check(aeron_async_add_exclusive_publication(&publishing, client_, channel(server).c_str(), server ? 2 : 1));
    while (check(aeron_async_add_exclusive_publication_poll(&publication_, publishing)) == 0) conduct();
  }
  Aeron(const Aeron&) = delete;
  Aeron& operator=(const Aeron&) = delete;

  ~Aeron() {
    aeron_close(client_);
    aeron_context_close(context_);
    if (driver_ == nullptr) return;
    aeron_driver_close(driver_);
    aeron_driver_context_close(driver_context_);
  }

  bool send(Bytes message, bool more) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(message.data());
    const int64_t result = aeron_exclusive_publication_offer(publication_, bytes, message.size(), nullptr, nullptr);
    if (result < 0) {
      conduct();
    } else if (!more && invoked_ && !ipc_) {
      aeron_driver_main_do_work(driver_);
    }
    return result >= 0;
  }

  template <typename OnMessage>
  void poll(OnMessage&& on_message) {
    // Over IPC the driver moves no data, so it need not be in the loop.
    if (++polls_ % 256 == 0) {
      conduct();
    } else if (invoked_ && !ipc_) {
      aeron_driver_main_do_work(driver_);
    }
    const auto handler = [](void* state, const uint8_t* bytes, size_t size, aeron_header_t*) {
      (*static_cast<std::remove_reference_t<OnMessage>*>(state))(std::as_bytes(std::span{bytes, size}));
    };
    aeron_subscription_poll(subscription_, handler, &on_message, 1024);
  }

 private:
  static int check(int result) {
    if (result < 0) throw std::runtime_error{std::string{"Aeron: "} + aeron_errmsg()};
    return result;
  }

  void conduct() {
    if (invoked_) aeron_driver_main_do_work(driver_);
    aeron_main_do_work(client_);
  }

  bool ipc_;
  bool invoked_ = false;
  uint64_t polls_ = 0;
  aeron_driver_context_t* driver_context_ = nullptr;
  aeron_driver_t* driver_ = nullptr;
  aeron_context_t* context_ = nullptr;
  aeron_t* client_ = nullptr;
  aeron_subscription_t* subscription_ = nullptr;
  aeron_exclusive_publication_t* publication_ = nullptr;
};

}  // namespace
}  // namespace fanfare::bench

int main(int argc, char** argv) { return fanfare::bench::drive<fanfare::bench::Aeron>("aeron", argc, argv); }
