#include "transport/xdp/local_members.h"

#include <arpa/inet.h>

#include <fstream>
#include <sstream>
#include <string>

namespace fanfare::xdp {

// A line that starts with an interface's index is followed by an indented one for each of its groups.
std::map<uint32_t, int> count_local_members(int interface_index) {
  std::map<uint32_t, int> members;
  std::ifstream table{"/proc/thread-self/net/igmp"};
  int index = 0;
  for (std::string line; std::getline(table, line);) {
    std::istringstream fields{line};
    fields.imbue(std::locale::classic());
    uint32_t group = 0;
    int users = 0;
    if (!line.starts_with('\t')) {
      fields >> index;
    } else if (index == interface_index && fields >> std::hex >> group >> std::dec >> users) {
      members[ntohl(group)] = users;
    }
  }
  return members;
}

}  // namespace fanfare::xdp
