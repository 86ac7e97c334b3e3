# shellcheck shell=bash
# Debug builds of other releases, for the tests of upgrades.

FIRST_RELEASE=a36b90c

# build_programs SOURCE FOLDER [FLAG...]: they share the checkout's compiled dependencies where they can.
build_programs() {
  (cd "$1" && cargo build --workspace --bins --target-dir "$TARGET" "${@:3}")
  mkdir -p "$2"
  # The next build of the checkout puts its own back.
  mv "$TARGET"/debug/{waypost,waypost-worker} "$2"
}

build_first_release() {
  mkdir "$SCRATCH/source"
  git archive "$FIRST_RELEASE" | tar --extract --touch --directory "$SCRATCH/source"
  build_programs "$SCRATCH/source" "$1"
}

# change FILE SCRIPT: runs sed on the file, and fails if that changes nothing.
change() {
  local before
  before=$(cat "$1")
  sed -i "$2" "$1"
  [[ $(cat "$1") != "$before" ]] || die "'$2' no longer changes $1"
}

# The checkout, with one change of each kind that a release may make: its version, a migration that
# its code needs, a script that stores more in a hold and in the journal, and a larger heartbeat and
# summary.
build_later_release() {
  local source=$SCRATCH/source
  mkdir "$source"
  git ls-files | tar --create --files-from - | tar --extract --touch --directory "$source"
  (
    cd "$source" || exit
    change Cargo.toml 's/^version = .*/version = "99.0.0"/'
    cp worker/tests/data/later-release.sql migrations/9999_later.sql
    change worker/src/holds/checkout/sell.sql "s/revision = revision + 1/&, later = 'sold'/"
    change worker/src/holds/gate/lua/claims.lua "s/^  hold.revision = hold.revision + 1/&; hold.later = now/"
    change worker/src/holds/gate/lua/claims.lua "s/'hold', json)/'hold', json, 'later', now)/"
    change shared/src/status.rs 's/^    pub plans_running: u64,/& pub later: u64,/'
    change worker/src/control/summary/heartbeats.rs 's/^ *plans_running: .*/& later: 1,/'
  )
  build_programs "$source" "$1" "${OPENSSL_FLAGS[@]}"
}
