# shellcheck shell=bash
# What scripts/bench, scripts/chaos and scripts/picture share: real servers, release binaries and
# one harness, which is worker/benches/bench.

# Starts the stack, which must have real Kafka, and exports its addresses.
prepare_harness() {
  need_build_tools
  STACK_REQUIRE=kafka scripts/stack up
  open_stack
  install_tools
  eval "$(scripts/stack env)"
}

# harness NAME [NUMBER...]
# Its status is that of the run.
harness() {
  # The harness starts both programs, so they are built with it.
  workspace build --release --bins --bench bench
  workspace bench --quiet --bench bench -- "$@"
}
