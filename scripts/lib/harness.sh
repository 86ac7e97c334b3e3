# shellcheck shell=bash
# What scripts/bench, scripts/chaos and scripts/picture share: real servers, release binaries and one harness.

prepare_harness() {
  need_build_tools
  STACK_REQUIRE=kafka scripts/stack up
  open_stack
  install_tools
  eval "$(scripts/stack env)"
}

harness() {
  cargo build --release --workspace --locked --bins --bench bench
  cargo bench --workspace --locked --quiet --bench bench -- "$@"
}
