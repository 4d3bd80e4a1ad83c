// The floor for shared memory: a single-producer ring each way, which carries the payload and nothing else.
#include <fcntl.h>
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <system_error>

#include "tools/bench/peers/driver.h"
#include "transport/descriptor.h"

namespace fanfare::bench {
namespace {

class Rings {
 public:
  static constexpr bool kReliable = true;

  // `path` is a new file that both sides share.
  Rings(const std::string& path, bool server) {
    const Descriptor file{::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)};
    void* memory =
        ::ftruncate(file.get(), 2 * sizeof(Ring)) != 0
            ? MAP_FAILED
            : ::mmap(nullptr, 2 * sizeof(Ring), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file.get(), 0);
    if (memory == MAP_FAILED) throw std::system_error{errno, std::generic_category(), "cannot map " + path};
    out_ = static_cast<Ring*>(memory) + (server ? 1 : 0);
    in_ = static_cast<Ring*>(memory) + (server ? 0 : 1);
  }

  bool send(Bytes message, bool /*more*/) {
    if (message.size() != sizeof(Slot)) throw std::runtime_error{"the ring carries only --size 64"};
    if (written_ == limit_ && written_ == (limit_ = out_->read.load(std::memory_order_acquire) + kSlots)) return false;
    std::memcpy(&out_->slots[written_ % kSlots], message.data(), sizeof(Slot));
    out_->written.store(++written_, std::memory_order_release);
    return true;
  }

  void poll(auto&& on_message) {
    const uint64_t written = in_->written.load(std::memory_order_acquire);
    if (written == read_) return;
    for (; read_ != written; ++read_) on_message(Bytes{in_->slots[read_ % kSlots]});
    in_->read.store(read_, std::memory_order_release);
  }

 private:
  using Slot = std::array<std::byte, 64>;
  static constexpr uint64_t kSlots = 1 << 17;  // As large as a default buffer.

  struct Ring {
    alignas(128) std::atomic<uint64_t> written;
    alignas(128) std::atomic<uint64_t> read;
    alignas(128) std::array<Slot, kSlots> slots;
  };

  Ring* out_;
  Ring* in_;
  uint64_t written_ = 0;
  uint64_t limit_ = kSlots;
  uint64_t read_ = 0;
};

}  // namespace
}  // namespace fanfare::bench

int main(int argc, char** argv) { return fanfare::bench::drive<fanfare::bench::Rings>("ring", argc, argv); }
