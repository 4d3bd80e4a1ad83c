#!/bin/sh
# Usage: seal.sh OUTPUT ARCHIVE...
# Hidden visibility means nothing in a static library, and never covers instances of the standard library's templates.
# Making all else local keeps Fanfare's insides from clashing with, or being replaced by, a program's own symbols.
set -eu
output=$1
shift

# Dissolve the section groups, or a program's copy of an inline function would discard the one that we made local.
ld --relocatable --force-group-allocation -o "$output" --whole-archive "$@"

# objcopy cannot make a GNU unique symbol local until it is weak.
nm --format=posix "$output" | awk '$2 == "u" { print "--weaken-symbol=" $1 }' | xargs --no-run-if-empty objcopy "$output"

# What stays is in namespace fanfare (functions, const members, types) or is C, and was marked FANFARE_API.
objcopy --localize-hidden --wildcard --keep-global-symbol='_ZN7fanfare*' --keep-global-symbol='_ZNK7fanfare*' \
  --keep-global-symbol='_ZT[ISV]N7fanfare*' --keep-global-symbol='fanfare_*' "$output"
