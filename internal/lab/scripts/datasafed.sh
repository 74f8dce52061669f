#!/bin/sh
# Stands in for KubeBlocks' datasafed, on a mounted repository only.
#   push FILE NAME | pull NAME FILE | rm [-r] NAME | rmdir NAME | list NAME    (FILE may be -)
# Under the name install-datasafed.sh, it copies itself into the given folder.
set -eu
root=${DATASAFED_LOCAL_BACKEND_PATH:-}/${DATASAFED_BACKEND_BASE_PATH:-}
case ${0##*/}:$1 in
  install-datasafed.sh:*) cp -f "$0" "$1/datasafed" ;;
  *:push) mkdir -p "$(dirname "$root/$3")" && cat "$2" >"$root/$3" ;;
  *:pull) if [ "$3" = - ]; then cat "$root/$2"; else cp "$root/$2" "$3"; fi ;;
  *:rm) rm -rf "${root:?}/${3:-$2}" ;;
  *:rmdir) rmdir "$root/$2" ;;
  *:list) ls -A "$root/$2" ;;
  *) echo "the lab's datasafed has no command $1" >&2 && exit 2 ;;
esac
