// For a build without verbs.
#include <fanfare/devices.h>

namespace fanfare {

std::vector<DevicePort> devices() { return {}; }

}  // namespace fanfare
