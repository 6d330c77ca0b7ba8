#!/usr/bin/env bash
# Sourced by shell.py's bash, which sets the variables that begin with MANUAL_.
set -euo pipefail
servers=()

# As in a terminal of its own: it returns once the server listens.
start_server() {
  local log=$MANUAL_SCRATCH/server${#servers[@]}.log defaults=()
  if [[ " $* " != *" --listen "* ]]; then
    defaults=(--listen "$MANUAL_LISTEN")
    [[ " $* " == *" --http "* ]] || defaults+=(--http "$MANUAL_HTTP")
  fi
  : >"$log"
  "$MANUAL_BINARY" "$@" "${defaults[@]}" >>"$log" 2>&1 &
  servers+=($!)
  until grep -q 'listening on' "$log"; do
    kill -0 $! || { cat "$log" >&2 && return 1; }
    sleep 0.02
  done
}

# The newest first, so that a cluster's servers still have their journal.
stop_servers() {
  while ((${#servers[@]})); do
    kill "${servers[-1]}"
    wait "${servers[-1]}"
    unset 'servers[-1]'
  done
}

# A failure is noted, since `export NAME=$(varve ...)` would hide it.
varve() {
  case $1 in
    serve | journal) start_server "$@" ;;
    *) "$MANUAL_BINARY" "$@" || { echo "varve $*" >>"$MANUAL_SCRATCH/failed" && return 1; } ;;
  esac
}
