// The C API's tests, written in C. c_api_test.cc runs them.
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct fanfare_test_case {
  const char* name;
  void (*run)(void);
};

extern const struct fanfare_test_case kCases[];
extern const size_t kCaseCount;

// Supplied by the runner.
void report_failure(const char* file, int line, const char* condition);

#ifdef __cplusplus
}
#endif
