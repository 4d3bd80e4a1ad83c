#pragma once

// Marks what the shared library exports. Everything else is hidden.
#define FANFARE_API __attribute__((visibility("default")))

// Marks a C++ function that takes or returns a struct that grows between releases. The tag becomes part of the
// function's symbol, so a program always calls the entry point that knows its struct's size.
#define FANFARE_SETTINGS_ABI __attribute__((abi_tag("v1_1")))
