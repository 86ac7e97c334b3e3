# shellcheck shell=bash
# A Debian virtual machine that installs the package and runs guest.sh. QEMU emulates it, so it needs
# no KVM. It reaches the stack's servers through QEMU's address for the host's loopback.

# Kept between runs, since it takes minutes to make.
make_debian() {
  [[ ! -e $1.done ]] || return 0
  say "installing Debian in $1"
  rm -rf "$1"
  local mirror
  # shellcheck disable=SC2016 # apt's own placeholder
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | head -n 1)
  debootstrap --variant=minbase \
    --include=linux-image-cloud-amd64,systemd-sysv,udev,dbus,iproute2,procps,ca-certificates,curl,socat \
    bookworm "$1" "${STACK_DEBIAN_MIRROR:-$mirror}" >"$1.log" 2>&1 || die "debootstrap failed; see $1.log"
  touch "$1.done"
}

# A worker here makes the index and its vectors, which would take an emulated processor too long.
stock_namespace() {
  export WAYPOST_NAMESPACE=machine_$RANDOM WAYPOST_HTTP_LISTEN=127.0.0.1:0
  waypost-worker migrate
  waypost-worker seed --regions 부산
  launch indexer waypost-worker run
  # shellcheck disable=SC2329 # called by await
  ready_indexer() { [[ $(waypost status --json) =~ \"indexing\":0, ]] && waypost search 바다; }
  await indexer
  halt indexer
}

prove_systemd() {
  ((EUID == 0)) || die "debootstrap needs root"
  local tool debian=$STACK/debian root=$SCRATCH/root package
  for tool in debootstrap qemu-system-x86_64 mkfs.ext4; do
    need "$tool" "apt-get install debootstrap qemu-system-x86 e2fsprogs"
  done
  package=$(scripts/package)
  make_debian "$debian"
  stock_namespace

  cp -a "$debian" "$root"
  mkdir -p "$root/proof" "$root/var/lib/private/waypost"
  chmod 700 "$root/var/lib/private"
  cp -r "$WAYPOST_STATE_DIR/models" "$root/var/lib/private/waypost/"
  cp "$package" "$root/proof/waypost.deb"
  cp scripts/lib/guest.sh "$root/proof/"
  declare -p WAYPOST_{NAMESPACE,DATABASE_URL,REDIS_URL,KAFKA_BROKERS,SEARCH_URL} |
    sed 's/^declare -x WAYPOST_//' >"$root/proof/settings"
  cat >"$root/etc/systemd/system/proof.service" <<'TEXT'
[Service]
ExecStart=/bin/bash /proof/guest.sh
ExecStopPost=/bin/systemctl poweroff --force
StandardOutput=file:/dev/ttyS0
StandardError=inherit
TEXT
  mkfs.ext4 -q -d "$root" "$SCRATCH/disk" 4G

  timeout 1800 qemu-system-x86_64 -accel tcg -cpu max -smp 2 -m 3G -nographic -no-reboot \
    -kernel "$debian"/boot/vmlinuz-* -initrd "$debian"/boot/initrd.img-* \
    -append 'root=/dev/vda rw console=ttyS0 quiet panic=-1 net.ifnames=0 systemd.wants=proof.service systemd.mask=serial-getty@ttyS0.service' \
    -drive "file=$SCRATCH/disk,format=raw,if=virtio" -nic user,model=virtio,ipv6=off </dev/null |
    tee "$RUN/machine.log" | grep --text --line-buffered '^guest:' || true
  grep --text --quiet '^guest: all is well' "$RUN/machine.log" || die "the check failed; see $RUN/machine.log"
}
