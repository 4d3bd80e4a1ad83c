#include <string>

#include "config/limits.h"
#include "middleware/c_api/boundary.h"

namespace {

static_assert(FANFARE_NAME_CAPACITY == fanfare::limits::kNameBytes + 1);

// `output` may be `input`, so it is not touched until the conversion is over.
fanfare_status convert_segment(std::string (*convert)(std::string_view), const char* input, size_t size, char* output,
                               size_t capacity, size_t* output_size, fanfare_error* error) {
  size_t written = 0;
  const fanfare_status status = fanfare::c_api::guard((input || size == 0) && output, error, [&] {
    const std::string result = convert({input, size});
    if (result.size() >= capacity) {
      const std::string cause = "the result takes " + std::to_string(result.size() + 1) + " bytes with its NUL";
      return fanfare::c_api::fail(FANFARE_TOO_LARGE, cause + "; pass a buffer of FANFARE_NAME_CAPACITY", error);
    }
    written = result.copy(output, result.size());
    return FANFARE_OK;
  });
  if (output && capacity > 0) output[written] = '\0';
  if (output_size) *output_size = written;
  return status;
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
