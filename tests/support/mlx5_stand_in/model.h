// What the kernel and the cards know. All of it is guarded by `World::mutex`.
#pragma once

#include <infiniband/mlx5dv.h>
#include <rdma/mlx5-abi.h>

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <random>
#include <set>

#include "tests/support/mlx5_stand_in/event_file.h"
#include "tests/support/mlx5_stand_in/fabric.h"
#include "transport/group.h"

namespace fanfare::stand_in {

inline constexpr size_t kPageBytes = 4096;
inline constexpr uint32_t kRegisterBytes = 512;  // A doorbell register, whose halves are used in turn.
inline constexpr uint32_t kMaxRequestBytes = 1024;
inline constexpr uint64_t kFirstDedicatedPage = MLX5_IB_MMAP_ALLOC_WC << 8;  // Of doorbells for thread domains.

using Mac = std::array<uint8_t, 6>;

struct AdapterState {
  std::string device() const { return "mlx5_" + std::to_string(index); }
  uint16_t lid() const { return static_cast<uint16_t>(index + 1); }
  Gid gid() const {
    if (options.infiniband) return {0xfe, 0x80, 0, 0, 0, 0, 0, 0, 0, 2, 0xc9, 0, 0, 0, 0, static_cast<uint8_t>(lid())};
    return roce_mgid({.ipv4 = 0x7f00'0000U + lid()});
  }

  size_t index = 0;
  AdapterOptions options;
  bool up = true;
  bool present = true;
  bool fails_next_send = false;
  bool damages_arrivals = false;
  unsigned loss_percent = 0;
  uint32_t qkey_violations = 0;
  AdapterCounts counts;
};

// One opening of a device.
struct Context {
  AdapterState* adapter = nullptr;
  bool removed = false;
  int events = -1;                              // Among World::event_files.
  std::map<uint64_t, std::byte*> mapped_pages;  // By their number in the device file.
};

// What the library has created, and must destroy by its handle.
struct Object {
  Context* context = nullptr;
  size_t locked_bytes = 0;
  uint64_t user_handle = 0;  // Names it in events.
  uint32_t asynchronous_events = 0;
};

struct Region : Object {
  uint32_t domain = 0;
  uint64_t start = 0;
  uint64_t length = 0;
  bool writable = false;
};

struct CompletionQueue : Object {
  std::byte* entries = nullptr;
  uint32_t count = 0;
  uint32_t entry_bytes = 0;
  __be32* record = nullptr;
  int channel = -1;  // Among World::event_files.
  uint32_t written = 0;
  uint32_t written_at_last_error = 0;
  uint32_t events = 0;
  bool overrun = false;
};

struct QueuePair : Object {
  uint32_t number = 0;
  uint32_t user_index = 0;
  uint32_t domain = 0;
  ibv_qp_state state = IBV_QPS_RESET;
  uint32_t qkey = 0;
  CompletionQueue* sent = nullptr;
  CompletionQueue* received = nullptr;
  const std::byte* receive_ring = nullptr;
  uint32_t receive_count = 0;
  uint32_t receive_stride = 0;
  const std::byte* send_ring = nullptr;
  uint32_t send_blocks = 0;
  const __be32* record = nullptr;
  const std::byte* doorbell = nullptr;
  uint16_t next_send = 0;
  uint16_t next_receive = 0;
  std::set<Gid> groups;
};

struct World {
  std::mutex mutex;
  std::condition_variable_any resumed;
  bool paused = false;

  std::deque<AdapterState> adapters;
  std::map<int, Context> contexts;       // By descriptor.
  std::map<int, EventFile> event_files;  // Likewise.

  // By handle, which is also a region's key and a queue's number.
  uint32_t last_handle = 0x1000;
  std::map<uint32_t, Object> domains;
  std::map<uint32_t, Object> addresses;
  std::map<uint32_t, Region> regions;
  std::map<uint32_t, CompletionQueue> completion_queues;
  std::map<uint32_t, QueuePair> queue_pairs;

  size_t locked_bytes = 0;
  size_t lockable_bytes = SIZE_MAX;
  std::minstd_rand random{1};
  std::vector<std::string> violations;
};

inline World* world = nullptr;

// As the kernel resolves it: a group's from its address, and a host's as if by ARP.
inline Mac mac_of(const Gid& gid) {
  if (gid[12] >= 224) return {0x01, 0x00, 0x5e, static_cast<uint8_t>(gid[13] & 0x7f), gid[14], gid[15]};
  return {0x02, 0x00, gid[12], gid[13], gid[14], gid[15]};
}

inline void raise_event(const Context& context, uint64_t element, ibv_event_type type) {
  const auto file = world->event_files.find(context.events);
  if (file != world->event_files.end()) file->second.post(element, type);
}

inline void raise_event(Object& object, ibv_event_type type) {
  ++object.asynchronous_events;
  raise_event(*object.context, object.user_handle, type);
}

// Carries out one command that was written to a device file. Returns an errno value.
int execute(Context& context, const void* command);

// Lets every card do all that it has been asked to. Returns whether there was anything to send.
bool run_cards();

}  // namespace fanfare::stand_in
