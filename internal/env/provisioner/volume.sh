# Keeps the volumes of one node: devices | ensure NAME BYTES | remount NAME | share NAME | remove NAME
set -euo pipefail
base=/var/lib/shakedown/volumes
shared=/var/lib/shakedown-shared

# A node's /dev is a copy made at its start, so it never learns of new loop devices.
devices() {
  for minor in $(seq 0 255); do
    [ -e "/dev/loop$minor" ] || mknod -m 660 "/dev/loop$minor" b 7 "$minor"
  done
}

ensure() {
  local dir=$base/$1 file=$base/$1.img size=$2 device type
  mkdir -p "$dir"
  if [ ! -e "$file" ]; then
    rm -f "$file.new"
    truncate -s "$size" "$file.new"
    # XFS comes first because it grows without CAP_SYS_RESOURCE, which some hosts withhold.
    if command -v mkfs.xfs >/dev/null; then mkfs.xfs -q "$file.new"; else mkfs.ext4 -q -m 0 "$file.new"; fi
    mv "$file.new" "$file"
  fi
  # A device that mount sets up is released with the mount, also when the node dies.
  mountpoint -q "$dir" || mount -o loop "$file" "$dir"
  truncate -s ">$size" "$file"
  read -r device type <<<"$(findmnt -no SOURCE,FSTYPE "$dir")"
  losetup -c "$device"
  if [ "$type" = xfs ]; then xfs_growfs "$dir"; else resize2fs "$device"; fi >&2
  mkdir -p -m 777 "$dir/data"
  echo "$dir/data"
}

# Puts a new mount in the place of one that was shut down. Containers may still hold the old one,
# so the new one needs another device, and XFS has to allow for a second file system with its UUID.
remount() {
  local dir=$base/$1 device options=defaults
  [ "$(findmnt -no FSTYPE --mountpoint "$dir")" != xfs ] || options=nouuid
  umount --lazy --no-canonicalize "$dir"
  device=$(losetup --find --show "$dir.img")
  trap "losetup --detach $device" EXIT
  mount -o "$options" "$device" "$dir"
}

share() {
  mkdir -p -m 777 "$shared/$1"
  echo "$shared/$1"
}

remove() {
  local dir=$base/$1
  if mountpoint -q "$dir"; then umount "$dir"; fi
  rm -rf "$dir" "$dir.img" "${shared:?}/$1"
}

"$@"
