#!/usr/bin/env bash
# Compares the exported API with that of commit ce05496, and fails on an incompatible change.
#
# The old API is stored as export data, so the check needs no git history and no second build.
# To write that file again, as a newer apidiff may require, run this in a clone with its history:
#
#   test/compat/apidiff.sh --write-baseline
set -euo pipefail
cd "$(dirname "$0")/../.."

tool=golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5
module=github.com/shakedown/shakedown
commit=ce05496
# dbclient.Member and dbclient.Sentinel are aliases, whose fields only dbclient/driver shows.
packages=(checks dbclient dbclient/driver engines history kind-config reports suites)
baseline=$PWD/test/compat/testdata/api.tar.gz

# These are the Makefile's settings. With -trimpath, the export data holds no local paths.
export CGO_ENABLED=0 GOFLAGS="${GOFLAGS:-} -trimpath -gcflags=all=-dwarf=false"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/api"
GOBIN=$work go install "$tool"

# move gives a package of the old source another path.
move() {
  mv "$work/source/$1" "$work/source/$2"
  find "$work/source" -name '*.go' -exec sed -i "s#\"$module/$1\"#\"$module/$2\"#" {} +
}

if [ "${1:-}" = --write-baseline ]; then
  mkdir "$work/source"
  git archive "$commit" | tar -x -C "$work/source"
  # The old API used types from two internal packages that are now public. No program could name
  # those paths, but apidiff would take a type with a new path for another type.
  move dbclient/internal/driver dbclient/driver
  move internal/scenario scenario
  for package in "${packages[@]}"; do
    (cd "$work/source" && "$work/apidiff" -w "$work/api/${package//\//-}" "$module/$package")
  done
  tar -c --owner=0 --group=0 --numeric-owner --mtime=@0 -C "$work/api" "${packages[@]//\//-}" | gzip -9n >"$baseline"
  exit
fi

tar -xzf "$baseline" -C "$work/api"
status=0
for package in "${packages[@]}"; do
  changes=$("$work/apidiff" -incompatible "$work/api/${package//\//-}" "$module/$package")
  if [ "$package" = suites ]; then
    # No program could call suites.Run, because its arguments had internal types.
    changes=$(sed '/^- Run: /d' <<<"$changes")
  fi
  if [ -n "$changes" ]; then
    printf 'Package %s is not compatible with commit %s:\n%s\n' "$package" "$commit" "$changes"
    status=1
  fi
done
exit "$status"
