// Cyclone DDS: reliable, KEEP_ALL, with write batching. Handlers run in its listener, which spares it a thread switch.
#include <dds/dds.h>

#include <array>
#include <condition_variable>
#include <functional>
#include <mutex>

#include "tools/bench/peers/blob.h"
#include "tools/bench/peers/driver.h"

namespace fanfare::bench {
namespace {

class Cyclone {
 public:
  static constexpr bool kReliable = true;

  // `settings` is its XML configuration.
  Cyclone(const std::string& settings, bool server) : domain_(checked(dds_create_domain(0, settings.c_str()))) {
    const dds_entity_t participant = checked(dds_create_participant(0, nullptr, nullptr));
    const std::unique_ptr<dds_qos_t, void (*)(dds_qos_t*)> qos{dds_create_qos(), dds_delete_qos};
    dds_qset_reliability(qos.get(), DDS_RELIABILITY_RELIABLE, DDS_SECS(10));
    dds_qset_history(qos.get(), DDS_HISTORY_KEEP_ALL, 0);
    const auto topic = [&](bool of_server) {
      return checked(dds_create_topic(participant, &Blob_desc, of_server ? "answers" : "requests", qos.get(), nullptr));
    };
    const std::unique_ptr<dds_listener_t, void (*)(dds_listener_t*)> listener{dds_create_listener(this),
                                                                              dds_delete_listener};
    dds_lset_data_available(listener.get(), [](dds_entity_t, void* self) { static_cast<Cyclone*>(self)->on_data(); });
    dds_write_set_batch(true);
    writer_ = checked(dds_create_writer(participant, topic(server), qos.get(), nullptr));
    reader_ = checked(dds_create_reader(participant, topic(!server), qos.get(), listener.get()));
  }
  Cyclone(const Cyclone&) = delete;
  Cyclone& operator=(const Cyclone&) = delete;
  ~Cyclone() { dds_delete(domain_); }

  bool send(Bytes message, bool more) {
    const auto size = static_cast<uint32_t>(message.size());
    const Blob blob{{size, size, reinterpret_cast<uint8_t*>(const_cast<std::byte*>(message.data())), false}};
    if (dds_write(writer_, &blob) != DDS_RETCODE_OK) return false;
    if (!more) dds_write_flush(writer_);
    return true;
  }

  void poll(auto&& on_message) {
    std::unique_lock lock{mutex_};
    handler_ = std::ref(on_message);
    if (!take()) handled_.wait_for(lock, 1ms);
    handler_ = nullptr;
  }

 private:
  static dds_entity_t checked(dds_entity_t entity) {
    if (entity < 0) throw std::runtime_error{std::string{"Cyclone DDS: "} + dds_strretcode(entity)};
    return entity;
  }

  void on_data() {
    const std::scoped_lock lock{mutex_};
    if (handler_ && take()) handled_.notify_one();
  }

  bool take() {
    std::array<void*, 256> samples{};
    std::array<dds_sample_info_t, 256> infos;
    const int count = dds_take(reader_, samples.data(), infos.data(), samples.size(), samples.size());
    for (int i = 0; i < count; ++i) {
      const auto& bytes = static_cast<const Blob*>(samples[i])->bytes;
      if (infos[i].valid_data) handler_(std::as_bytes(std::span{bytes._buffer, bytes._length}));
    }
    if (count > 0) dds_return_loan(reader_, samples.data(), count);
    return count > 0;
  }

  std::mutex mutex_;
  std::condition_variable handled_;
  std::function<void(Bytes)> handler_;
  dds_entity_t domain_;
  dds_entity_t writer_ = 0;
  dds_entity_t reader_ = 0;
};

}  // namespace
}  // namespace fanfare::bench

int main(int argc, char** argv) { return fanfare::bench::drive<fanfare::bench::Cyclone>("cyclone", argc, argv); }
