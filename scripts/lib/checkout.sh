# shellcheck shell=bash
# Where this checkout keeps its stack, which ports it owns, and the processes it started.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
export TARGET=${CARGO_TARGET_DIR:-$ROOT/target}
PORT_NAMES=(postgres redis kafka controller search transport elasticsearch elastic_transport s3 s3_master s3_volume s3_filer
  s3_grpc s3_master_grpc s3_volume_grpc s3_filer_grpc http mysql)
declare -A PORT

say() { printf 'waypost: %s\n' "$*" >&2; }
die() { say "$*"; exit 1; }
need() { command -v "$1" >/dev/null || die "$1 is missing: $2"; }

need_build_tools() {
  need cargo "install Rust 1.94 or later from https://rustup.rs"
  local tool
  for tool in cc c++ make perl; do
    need "$tool" "install a C toolchain (Debian, Ubuntu: apt-get install build-essential)"
  done
}

# The system's OpenSSL spares minutes of compiling, and gets the system's security updates.
OPENSSL_FLAGS=()
pkg-config --atleast-version=3 openssl 2>/dev/null || OPENSSL_FLAGS=(--features vendored-openssl)

# workspace COMMAND ARGUMENT...: runs cargo on every package, since another choice of them would
# build the dependencies anew.
workspace() { cargo "$1" --workspace --locked "${OPENSSL_FLAGS[@]}" "${@:2}"; }

uses_docker() {
  [[ ! -e $STACK/tools.version ]] && ! command -v micromamba >/dev/null && command -v docker >/dev/null
}

# PostgreSQL and OpenSearch refuse root, so root runs every server as nobody.
AS_SERVER=()
if ((EUID == 0)); then AS_SERVER=(setpriv "--reuid=$(id -u nobody)" "--regid=$(id -g nobody)" --clear-groups); fi

# Sets STACK (installed programs), RUN (data, logs and pids) and PORT.
# STACK_INSTANCE names a second set of servers, for tests that break theirs.
open_stack() {
  need flock "install util-linux"
  ((EUID != 0)) || need setpriv "install util-linux, or run this as a user other than root"
  umask 022
  if [[ ! -d $ROOT/.stack ]]; then
    # OpenSearch's launcher splits a path at its spaces.
    if [[ $ROOT != *[[:space:]]* ]] && "${AS_SERVER[@]}" test -x "$ROOT"; then
      rm -f "$ROOT/.stack"
      mkdir -p "$ROOT/.stack"
    else
      local elsewhere
      elsewhere=$(mktemp -d /var/tmp/waypost-stack.XXXXXX)
      chmod 755 "$elsewhere"
      ln -sfn "$elsewhere" "$ROOT/.stack"
      say "the servers cannot use this checkout's path, so .stack is a link to $elsewhere"
    fi
  fi
  STACK=$(cd "$ROOT/.stack" && pwd -P)
  RUN=$STACK/run/${STACK_INSTANCE:-main}
  mkdir -p "$RUN"
  (flock 8 && { grep -qs "^${PORT_NAMES[-1]} " "$RUN/ports" || choose_ports; }) 8>"$STACK/ports.lock"
  local name port
  while read -r name port; do PORT[$name]=$port; done <"$RUN/ports"
}

# Picks below the kernel's range for outgoing connections, which could take a port while its server is stopped.
choose_ports() {
  local taken name port
  taken=" $(cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | while read -r _ address _; do
    [[ $address != *:* ]] || printf '%d ' "0x${address##*:}"
  done || true) $(cat "$STACK"/run/*/ports 2>/dev/null | tr '\n' ' ' || true)"
  for name in "${PORT_NAMES[@]}"; do
    # A stack from before a service was added keeps the ports that it has.
    ! grep -s "^$name " "$RUN/ports" || continue
    port=$((12000 + RANDOM % 20000))
    while [[ $taken == *" $port "* ]]; do port=$((12000 + RANDOM % 20000)); done
    taken+=" $port "
    echo "$name $port"
  done >"$RUN/ports.new"
  mv "$RUN/ports.new" "$RUN/ports"
}

# A pid alone may have been reused; with its start time it names one process. A zombie has none.
started_at() { sed -E 's/.*\) //' "/proc/$1/stat" 2>/dev/null | awk '$1 != "Z" { print $20 }'; }

is_running() {
  local pid since
  [[ -s $RUN/$1.pid ]] && read -r pid since <"$RUN/$1.pid" && [[ -n $since && $(started_at "$pid") == "$since" ]]
}

# launch NAME COMMAND...: runs COMMAND detached, logging to NAME.log.
launch() {
  local name=$1
  shift
  (cd "$RUN" && exec setsid "$@") </dev/null >>"$RUN/$name.log" 2>&1 9>&- &
  echo "$! $(started_at "$!")" >"$RUN/$name.pid"
}

halt() {
  local pid signal=TERM deadline=$((SECONDS + 40))
  if is_running "$1"; then
    read -r pid _ <"$RUN/$1.pid"
    # On TERM, PostgreSQL would wait for its clients to leave.
    [[ $1 != postgres ]] || signal=INT
    kill "-$signal" "$pid"
    while is_running "$1"; do
      ((SECONDS < deadline)) || kill -KILL "$pid"
      sleep 0.1
    done
    say "$1 stopped"
  fi
  rm -f "$RUN/$1.pid"
}

# await NAME: waits for ready_NAME, and names the log if the process dies or never answers.
await() {
  local deadline=$((SECONDS + 240)) next_note=$((SECONDS + 10))
  until is_running "$1" && "ready_$1" >/dev/null 2>&1; do
    if ! is_running "$1" || ((SECONDS > deadline)); then
      tail -n 8 "$RUN/$1.log" >&2
      die "$1 did not start; its log is $RUN/$1.log"
    fi
    if ((SECONDS >= next_note)); then
      say "waiting for $1"
      next_note=$((SECONDS + 10))
    fi
    sleep 0.2
  done
  say "$1 is up${PORT[$1]:+ on 127.0.0.1:${PORT[$1]}}"
}

port_is_open() { (exec 3<>"/dev/tcp/127.0.0.1/$1"); }

# http_ok PORT PATH
http_ok() (
  exec 3<>"/dev/tcp/127.0.0.1/$1"
  printf 'GET %s HTTP/1.0\r\nHost: localhost\r\n\r\n' "$2" >&3
  read -r -t 5 _ code _ <&3 && [[ $code == 200 ]]
)
