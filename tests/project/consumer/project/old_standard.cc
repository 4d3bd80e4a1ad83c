// A C++14 program that uses only the C API.
#include <fanfare/fanfare_c.h>

#include <cstdio>

int main() {
  fanfare_node* node = nullptr;
  fanfare_error error;
  if (fanfare_node_open_yaml(nullptr, nullptr, nullptr, &node, &error) != FANFARE_OK) return 2;
  fanfare_node_destroy(node);
  std::printf("%ld\n", __cplusplus);
}
