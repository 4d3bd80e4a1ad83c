#include "middleware/host/code_pin.h"

#include <dlfcn.h>
#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>

namespace fanfare {
namespace {

struct Search {
  uintptr_t address = 0;
  const char* name = "";  // Stays empty for the program itself, and for whatever else can never be unloaded.
};

bool is_permanent(const ElfW(Dyn) * entry) {
  for (; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_FLAGS_1 && (entry->d_un.d_val & DF_1_NODELETE) != 0) return true;
  }
  return false;
}

int search_object(dl_phdr_info* object, size_t /*size*/, void* data) {
  auto& search = *static_cast<Search*>(data);
  bool found = false;
  const ElfW(Dyn)* dynamic = nullptr;
  for (const ElfW(Phdr) & segment : std::span{object->dlpi_phdr, object->dlpi_phnum}) {
    const uintptr_t start = object->dlpi_addr + segment.p_vaddr;
    found |= segment.p_type == PT_LOAD && search.address - start < segment.p_memsz;
    if (segment.p_type == PT_DYNAMIC) dynamic = reinterpret_cast<const ElfW(Dyn)*>(start);
  }
  if (found && !is_permanent(dynamic)) search.name = object->dlpi_name;
  return found ? 1 : 0;
}

// Unlike dladdr, the search does not wait for a dlopen that another thread is in.
void* hold_object_at(uintptr_t address) {
  Search search{address};
  ::dl_iterate_phdr(search_object, &search);
  return *search.name != '\0' ? ::dlopen(search.name, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
}

// An exit handler's own registration could not tell in time: a plugin's static node is destroyed before it runs.
bool is_inside_exit() {
  void* sought = ::dlsym(RTLD_NEXT, "exit");  // Null once it is found.
  const auto visit = [](_Unwind_Context* frame, void* data) {
    void*& function = *static_cast<void**>(data);
    if (_Unwind_GetRegionStart(frame) == reinterpret_cast<uintptr_t>(function)) function = nullptr;
    return _URC_NO_REASON;
  };
  _Unwind_Backtrace(visit, &sought);
  return sought == nullptr;
}

}  // namespace

// A std::function does not give its code's address, but one of its words is that, and a small closure's pointers are
// among the others. A word that is no address in a shared object pins nothing.
CodePin::CodePin(const LogHandler& on_log) {
  std::array<uintptr_t, 1 + kHandlerWords> addresses{reinterpret_cast<uintptr_t>(&hold_object_at)};
  if (on_log) std::memcpy(&addresses[1], static_cast<const void*>(&on_log), sizeof on_log);
  std::transform(addresses.begin(), addresses.end(), handles_.begin(), hold_object_at);
}

// Once its host has closed a plugin, ours is the last reference, and only `exit` still calls the plugin: to destroy its
// static objects. Letting go then would unload the destructor that is running.
CodePin::~CodePin() {
  const auto is_held = [](const void* handle) { return handle != nullptr; };
  if (std::none_of(handles_.begin(), handles_.end(), is_held) || is_inside_exit()) return;
  for (void* handle : handles_) {
    if (is_held(handle)) ::dlclose(handle);
  }
}

}  // namespace fanfare
