// No emulator or stand-in shows a missing barrier, so this reads the machine code of each. The expected instructions
// are those of rdma-core 44's udma_to_device_barrier, udma_from_device_barrier and mmio_flush_writes.
#include "transport/mlx5/mmio.h"

#include <gtest/gtest.h>

#include <array>
#include <numeric>

namespace fanfare::mlx5 {
namespace {

using Names = std::vector<std::string>;

#if defined(__x86_64__)

constexpr size_t kAlignment = 1;
constexpr std::string_view kReturn = "\xc3";
constexpr std::array<std::pair<std::string_view, const char*>, 3> kBarriers{
    {{"\x0f\xae\xe8", "lfence"}, {"\x0f\xae\xf0", "mfence"}, {"\x0f\xae\xf8", "sfence"}}};
const std::array<Names, 3> kProviders{Names{}, Names{"lfence"}, Names{"sfence"}};

#else

constexpr size_t kAlignment = 4;
constexpr std::string_view kReturn = "\xc0\x03\x5f\xd6";
constexpr std::array<std::pair<std::string_view, const char*>, 3> kBarriers{
    {{"\x9f\x3d\x03\xd5", "dsb ld"}, {"\x9f\x3e\x03\xd5", "dsb st"}, {"\x9f\x3f\x03\xd5", "dsb sy"}}};
const std::array<Names, 3> kProviders{Names{"dsb st"}, Names{"dsb ld"}, Names{"dsb st"}};

#endif

Names barriers_in(void (*function)()) {
  Names found;
  const char* code = reinterpret_cast<const char*>(function);
  const auto is_at = [&](std::string_view bytes) { return std::string_view{code, bytes.size()} == bytes; };
  for (; !is_at(kReturn); code += kAlignment) {
    for (const auto& [bytes, name] : kBarriers) {
      if (is_at(bytes)) found.emplace_back(name);
    }
  }
  return found;
}

TEST(Mmio, TheBarriersAreTheProviders) {
  EXPECT_EQ((std::array{barriers_in(to_device_barrier), barriers_in(from_device_barrier),
                        barriers_in(write_combining_barrier)}),
            kProviders);
}

TEST(Mmio, ABlockIsWrittenWholeAndAlone) {
  alignas(kBlockBytes) std::array<uint8_t, kBlockBytes> block{};
  alignas(kBlockBytes) std::array<std::array<uint8_t, kBlockBytes>, 3> device{};
  std::iota(block.begin(), block.end(), uint8_t{1});
  write_block(reinterpret_cast<std::byte*>(device[1].data()), reinterpret_cast<const std::byte*>(block.data()));
  EXPECT_EQ(device, (decltype(device){{{}, block, {}}}));
}

}  // namespace
}  // namespace fanfare::mlx5
