# For sourcing. Runs a command with its output in $work/log, which it shows only on failure.
quietly() {
  "$@" >"$work/log" 2>&1 || {
    cat "$work/log" >&2
    return 1
  }
}
