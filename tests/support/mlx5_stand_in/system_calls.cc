// The C library's calls through which libibverbs and its provider reach a device. All other uses pass through.
//
// A device file is really /dev/null. That refuses every ioctl, so the library falls back to commands by `write`.
#include <dlfcn.h>
#include <linux/netlink.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <atomic>
#include <cstdarg>

#include "tests/support/mlx5_stand_in/model.h"

namespace fanfare::stand_in {
namespace {

constexpr std::string_view kDeviceFiles = "/dev/infiniband/uverbs";

enum class File : uint8_t { kOther, kDevice, kEvents };

// Read without the lock, which calls on other files must not wait for.
std::array<std::atomic<File>, 1 << 16> files;

File kind_of(int descriptor) {
  return static_cast<size_t>(descriptor) < files.size() ? files[descriptor].load() : File::kOther;
}

// A sanitizer's version, if there is one, must still see the call.
template <class Function>
Function* next_definition(const char* intercepted) {
  void* found = ::dlsym(RTLD_DEFAULT, intercepted);
  if (found == nullptr) found = ::dlsym(RTLD_NEXT, intercepted + sizeof "__interceptor");
  return reinterpret_cast<Function*>(found);
}

bool is_device_file(const char* path) { return std::string_view{path}.starts_with(kDeviceFiles); }

int fail_with(int error) {
  errno = error;
  return -1;
}

}  // namespace

// Labels give them the library's names, which its headers define inline when they fortify.
#pragma GCC visibility push(default)
int open_file(const char* path, int flags, ...) __asm__("open");
int close_file(int descriptor) __asm__("close");
int stat_file(const char* path, struct stat* status) __asm__("stat");
ssize_t write_file(int descriptor, const void* bytes, size_t size) __asm__("write");
void* map_file(void* at, size_t size, int access, int flags, int descriptor, off_t offset) __asm__("mmap");
int open_socket(int family, int type, int protocol) __asm__("socket");
#pragma GCC visibility pop

int open_file(const char* path, int flags, ...) {
  static const auto real = next_definition<decltype(open_file)>("__interceptor_open");
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  if (!is_device_file(path)) return real(path, flags, mode);

  const std::scoped_lock lock{world->mutex};
  AdapterState& adapter = world->adapters.at(std::stoul(path + kDeviceFiles.size()));
  if (!adapter.present) return fail_with(ENODEV);
  const int descriptor = real("/dev/null", flags);
  world->contexts[descriptor].adapter = &adapter;
  files.at(descriptor) = File::kDevice;
  return descriptor;
}

int close_file(int descriptor) {
  static const auto real = next_definition<decltype(close_file)>("__interceptor_close");
  if (kind_of(descriptor) != File::kOther) {
    const std::scoped_lock lock{world->mutex};
    files[descriptor] = File::kOther;
    world->contexts.erase(descriptor);
    world->event_files.erase(descriptor);
    for (auto& [unused, context] : world->contexts) {
      if (context.events == descriptor) context.events = -1;
    }
  }
  return real(descriptor);
}

int stat_file(const char* path, struct stat* status) {
  static const auto real = next_definition<decltype(stat_file)>("__interceptor_stat");
  return real(is_device_file(path) ? "/dev/null" : path, status);
}

ssize_t write_file(int descriptor, const void* bytes, size_t size) {
  static const auto real = next_definition<decltype(write_file)>("__interceptor_write");
  if (kind_of(descriptor) != File::kDevice) return real(descriptor, bytes, size);
  const std::scoped_lock lock{world->mutex};
  const int error = execute(world->contexts.at(descriptor), bytes);
  for (const auto& [opened, unused] : world->event_files) files.at(opened) = File::kEvents;
  return error == 0 ? static_cast<ssize_t>(size) : fail_with(error);
}

// A page of doorbells is plain memory, which the card watches.
void* map_file(void* at, size_t size, int access, int flags, int descriptor, off_t offset) {
  static const auto real = next_definition<decltype(map_file)>("__interceptor_mmap");
  if (kind_of(descriptor) != File::kDevice) return real(at, size, access, flags, descriptor, offset);
  const std::scoped_lock lock{world->mutex};
  Context& context = world->contexts.at(descriptor);
  const uint64_t number = offset / kPageBytes;
  if (number >= kFirstDedicatedPage && !context.adapter->options.blue_flame) {
    errno = EINVAL;
    return MAP_FAILED;
  }
  void* page = real(at, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  context.mapped_pages[number] = static_cast<std::byte*>(page);
  return page;
}

// Without RDMA's netlink, the library looks for devices in sysfs.
int open_socket(int family, int type, int protocol) {
  static const auto real = next_definition<decltype(open_socket)>("__interceptor_socket");
  return family == AF_NETLINK && protocol == NETLINK_RDMA ? fail_with(EPROTONOSUPPORT) : real(family, type, protocol);
}

}  // namespace fanfare::stand_in
