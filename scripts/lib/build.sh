# shellcheck shell=bash
# Builds the release programs in the background, and says how far that has come.

start_build() {
  BUILD_BEGAN=$SECONDS
  IS_FIRST_BUILD=true
  [[ ! -d $TARGET/release/deps ]] || IS_FIRST_BUILD=false
  halt build
  : >"$RUN/build.log"
  launch build env --chdir "$ROOT" cargo build --workspace --locked "${OPENSSL_FLAGS[@]}" --release --bins --color never
  trap 'halt build' EXIT
  ! $IS_FIRST_BUILD || say "building while the servers start; on two cores that takes five to seven minutes"
}

# whole_time ELAPSED BEGUN LIBRARIES: the seconds that a first build will take in all. Its libraries take
# two thirds of that, and the large ones come last.
whole_time() {
  awk -v elapsed="$1" -v begun="$2" -v libraries="$3" \
    'BEGIN { share = begun / libraries; printf "%d", 3 * elapsed / (share + share ^ 3) }'
}

in_minutes() {
  if (($1 < 90)); then echo "about a minute"; else echo "about $((($1 + 30) / 60)) minutes"; fi
}

await_build() {
  local libraries begun doing whole=0 elapsed next_note=$((SECONDS + 5))
  libraries=$(workspace tree --edges no-dev --prefix none | cut -d ' ' -f 1,2 | sort -u | grep -c '^[a-z]')
  while is_running build; do
    sleep 0.5
    ((SECONDS >= next_note)) || continue
    next_note=$((SECONDS + 20))
    elapsed=$((SECONDS - BUILD_BEGAN))
    begun=$(grep -c '^ *Compiling ' "$RUN/build.log") || true
    if ((begun == 0)); then
      doing="fetching libraries"
    elif grep -q '^ *Compiling waypost-worker ' "$RUN/build.log"; then
      doing="compiling Waypost itself"
    elif $IS_FIRST_BUILD; then
      doing="compiling library $begun of $libraries"
      ((begun < libraries / 10)) || whole=$(whole_time "$elapsed" "$begun" "$libraries")
    else
      doing="compiling what has changed"
    fi
    ((whole == 0)) || doing+=", with $(in_minutes $((whole - elapsed))) left"
    say "$doing"
  done
  if ! grep -q '^ *Finished ' "$RUN/build.log"; then
    tail -n 40 "$RUN/build.log" >&2
    die "the build failed; its log is $RUN/build.log"
  fi
}
