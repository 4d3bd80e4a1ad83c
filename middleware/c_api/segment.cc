#include <string>

#include "config/limits.h"
#include "middleware/c_api/boundary.h"

namespace {

static_assert(FANFARE_NAME_CAPACITY == fanfare::limits::kNameBytes + 1);

fanfare_status convert_segment(std::string (*convert)(std::string_view), const char* input, size_t size, char* output,
                               size_t capacity, size_t* output_size, fanfare_error* error) {
  return fanfare::c_api::answer_text(input || size == 0, {output, capacity, "FANFARE_NAME_CAPACITY", output_size},
                                     error, [&] {
                                       return convert({input, size});
                                     });
}

}  // namespace

fanfare_status fanfare_escape_segment(const char* symbol, size_t size, char* segment, size_t capacity,
                                      fanfare_error* error) {
  return convert_segment(fanfare::escape_segment, symbol, size, segment, capacity, nullptr, error);
}

fanfare_status fanfare_unescape_segment(const char* segment, size_t size, char* symbol, size_t capacity,
                                        size_t* symbol_size, fanfare_error* error) {
  return convert_segment(fanfare::unescape_segment, segment, size, symbol, capacity, symbol_size, error);
}
