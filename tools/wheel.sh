#!/usr/bin/env bash
# Builds a wheel that needs neither LLVM nor oneTBB installed.
#   tools/wheel.sh FOLDER [SOURCE]      SOURCE is anything that pip can build; by default this checkout
set -euo pipefail
raw=$(mktemp -d)
trap 'rm -r "$raw"' EXIT
# With the nanobind of this environment, and not a temporary copy, ccache can reuse the release build's objects.
python -m pip wheel --quiet --no-deps --no-build-isolation --check-build-dependencies --wheel-dir "$raw" \
  "${2:-$(cd "$(dirname "$0")/.." && pwd)}"
if [ "$(uname -s)" = Darwin ]; then
  delocate-wheel --wheel-dir "$1" "$raw"/*.whl
else
  python -m auditwheel repair --wheel-dir "$1" "$raw"/*.whl
fi
