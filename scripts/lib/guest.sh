# shellcheck shell=bash
# Runs inside the virtual machine of `scripts/prove systemd`, and does what the manual tells an operator to.
set -Eeuo pipefail
# shellcheck source=/dev/null
. /proof/settings
UNIT=waypost-worker
SECRETS=/etc/waypost/secrets

say() { echo "guest: $*"; }
trap 'say "FAILED at line $LINENO: $BASH_COMMAND"; journalctl --no-pager --unit $UNIT --lines 60' ERR

# eventually COMMAND...
eventually() {
  local deadline=$((SECONDS + 240))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline))
    sleep 1
  done
}

property() { systemctl show --value --property "$1" $UNIT; }
has_logged() { journalctl --unit $UNIT --grep "$1" --quiet; }
is_ready() { curl --fail --silent http://127.0.0.1:8080/readyz; }
has_restarted() { [[ $(property NRestarts) == "$1" && $(property ActiveState) == active ]] && is_ready; }

# answers SECRET STATUS
answers() {
  local status
  status=$(curl --silent --output /dev/null --write-out '%{http_code}' --oauth2-bearer "$1" http://127.0.0.1:8080/v1/refunds)
  [[ $status == "$2" ]]
}

plans() {
  waypost --redis-url "$REDIS_URL" --namespace "$NAMESPACE" plan "8월에 부산, 아이랑 느긋하게, 회는 빼고" | grep -c '^Plan 3:'
}

# Kafka tells its clients its loopback address, so each server gets the same address here.
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
for address in "${DATABASE_URL%/*}" "$REDIS_URL" "$KAFKA_BROKERS" "$SEARCH_URL"; do
  socat "TCP-LISTEN:${address##*:},bind=127.0.0.1,fork,reuseaddr,nodelay" "TCP:10.0.2.2:${address##*:},nodelay" 2>/dev/null &
done

dpkg --install /proof/waypost.deb
say "installed under $(systemctl --version | head -n 1)"

install -d -m 700 $SECRETS
install -d /etc/systemd/system/$UNIT.service.d
echo "$DATABASE_URL" >$SECRETS/database_url
echo first-secret >$SECRETS/api_tokens.site.secrets
cat >/etc/waypost/waypost.toml <<TEXT
namespace = "$NAMESPACE"
redis_url = "$REDIS_URL"
kafka_brokers = "$KAFKA_BROKERS"
search_url = "$SEARCH_URL"
api_tokens.site.scopes = ["plan"]
TEXT
cat >/etc/systemd/system/$UNIT.service.d/secrets.conf <<TEXT
[Service]
LoadCredential=database_url:$SECRETS/database_url
LoadCredential=api_tokens.site.secrets:$SECRETS/api_tokens.site.secrets
TEXT
systemctl daemon-reload
systemctl enable --now $UNIT
curl --fail --silent --output /dev/null http://127.0.0.1:8080/healthz
eventually is_ready
answers first-secret 403
answers wrong 401
say "it is ready, with its credentials: $(property StatusText)"

eventually has_logged 'embedding model loaded'
eventually plans
say "it has loaded the model, and made three plans"

pid=$(property MainPID)
sed -i 's/"plan"/"read"/' /etc/waypost/waypost.toml
systemctl reload $UNIT
eventually answers first-secret 200
[[ $(property MainPID) == "$pid" ]]
say "a reload changed a token's scopes, in the same process"

[[ $(stat -c %u "/proc/$pid") != 0 ]]
for line in 'Seccomp:.2' 'NoNewPrivs:.1' 'CapBnd:.0000000000000000'; do grep --quiet "^$line" "/proc/$pid/status"; done
as_worker() { nsenter --target "$pid" --mount --setuid "$(property UID)" --setgid "$(property GID)" "$@" 2>/dev/null; }
as_worker touch /var/lib/waypost/written
for forbidden in "touch /etc/written" "cat $SECRETS/database_url" "ls /root" "ls /dev/vda"; do
  # shellcheck disable=SC2086 # a command and its argument
  if as_worker $forbidden; then false; fi
done
say "the sandbox holds: $(systemd-analyze security $UNIT | grep -o 'exposure level.*[0-9]')"

kill -KILL "$pid"
eventually has_restarted 1
say "it came back after a kill"

kill -STOP "$(property MainPID)"
eventually has_restarted 2
has_logged 'Watchdog timeout' >/dev/null
say "the watchdog replaced a frozen worker"

groupadd --system waypost-secrets
chgrp -R waypost-secrets $SECRETS
chmod -R u=rwX,g=rX,o= $SECRETS
cat >/etc/systemd/system/$UNIT.service.d/secrets.conf <<TEXT
[Service]
SupplementaryGroups=waypost-secrets
Environment=CREDENTIALS_DIRECTORY=$SECRETS
TEXT
systemctl daemon-reload
systemctl restart $UNIT
eventually answers first-secret 200
echo second-secret >$SECRETS/api_tokens.site.secrets
systemctl reload $UNIT
eventually answers second-secret 200
answers first-secret 401
say "a reload replaced a secret in a folder that the worker reads itself"

systemctl stop $UNIT
[[ $(property Result) == success && $(property ExecMainStatus) == 0 ]]
if has_logged '(first|second)-secret'; then false; fi
say "it stopped cleanly, and logged no secret"
say "all is well"
