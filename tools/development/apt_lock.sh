# Waits for apt's locks, which a fresh machine's own updates often hold. apt's DPkg::Lock::Timeout covers only dpkg's
# two, and not those on the package lists and the downloads.
# shellcheck shell=bash

# retry_while_locked COMMAND...
# The command must run apt with LC_ALL=C, because only apt's message tells a held lock from any other failure.
retry_while_locked() {
  local errors status told=""
  while true; do
    status=0
    { errors=$("$@" 2>&1 >&3 3>&-) || status=$?; } 3>&1
    [[ $status != 0 && $errors =~ Could\ not\ get\ (lock[^$'\n']*) ]] || break
    [[ $told == "${BASH_REMATCH[1]}" ]] || echo "tools/dev: waiting for apt's ${BASH_REMATCH[1]}" >&2
    told=${BASH_REMATCH[1]}
    sleep 1
  done
  [[ -z $errors ]] || echo "$errors" >&2
  return $status
}
