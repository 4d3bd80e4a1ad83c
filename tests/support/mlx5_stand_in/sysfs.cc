#include "tests/support/mlx5_stand_in/sysfs.h"

#include <filesystem>
#include <fstream>
#include <iomanip>
#include <sstream>

namespace fanfare::stand_in {
namespace {

namespace fs = std::filesystem;

class Root {
 public:
  Root() {
    if (::mkdtemp(path_.data()) == nullptr) std::abort();
    ::setenv("SYSFS_PATH", path_.c_str(), 1);
  }
  Root(const Root&) = delete;
  Root& operator=(const Root&) = delete;
  ~Root() { fs::remove_all(path_); }

  fs::path operator/(const std::string& name) const { return fs::path{path_} / name; }

 private:
  std::string path_ = "/tmp/fanfare-sysfs-XXXXXX";  // Bazel's own folder is too long for the library's buffers.
};

const Root& root() {
  static const Root made;
  return made;
}

void put(const fs::path& file, const std::string& line) {
  fs::create_directories(file.parent_path());
  std::ofstream{file} << line << '\n';
}

std::string text_of(const Gid& gid) {
  std::ostringstream text;
  text << std::hex << std::setfill('0');
  for (size_t i = 0; i < gid.size(); i += 2) text << (i == 0 ? "" : ":") << std::setw(4) << (gid[i] << 8 | gid[i + 1]);
  return text.str();
}

fs::path entry_of(const AdapterState& adapter, bool listed) {
  return root() / (listed ? "class/infiniband_verbs" : "unlisted") / ("uverbs" + std::to_string(adapter.index));
}

}  // namespace

void reset_sysfs() {
  for (const char* folder : {"class", "unlisted"}) fs::remove_all(root() / folder);
  put(root() / "class/infiniband_verbs/abi_version", "6");
}

void describe_in_sysfs(const AdapterState& adapter) {
  const fs::path device = root() / "class/infiniband" / adapter.device();
  put(device / "node_type", "1: CA");
  put(device / "device/modalias", "pci:v000015B3d00001017sv000015B3sd00000001bc02sc00i00");  // A ConnectX-5.
  put(device / "ports/1/pkeys/0", "0xffff");
  put(device / "ports/1/gids/0", text_of(adapter.gid()));
  put(device / "ports/1/gid_attrs/types/0", adapter.options.infiniband ? "IB/RoCE v1" : "RoCE v2");
  if (!adapter.options.infiniband) put(device / "ports/1/gid_attrs/ndevs/0", "lo");

  const fs::path entry = entry_of(adapter, false);
  put(entry / "abi_version", "1");
  put(entry / "ibdev", adapter.device());
  put(entry / "dev", "1:3");  // That of /dev/null.
}

void list_in_sysfs(const AdapterState& adapter, bool listed) {
  fs::rename(entry_of(adapter, !listed), entry_of(adapter, listed));
}

}  // namespace fanfare::stand_in
