/* seal.sh has chosen the symbols; this names their version and hides those that the linker adds. */
FANFARE_1 {
  global:
    _Z*7fanfare*;
    fanfare_*;
  local:
    *;
};
