#!/bin/sh
# Runs `dotnet` with the given arguments: the one on PATH if it has a .NET 10 SDK, or else one that
# is installed into .tools/ on first use. `--root` alone prints the folder for DOTNET_ROOT.
set -eu

tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
from_conda=$tools/dotnet-conda
from_microsoft=$tools/dotnet

export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1 MSBUILDDISABLENODEREUSE=1

# Prints the folder of the first installation that has the SDK.
find_root() {
  for candidate in dotnet "$from_conda/lib/dotnet/dotnet" "$from_microsoft/dotnet"; do
    root=$("$candidate" --list-sdks 2>/dev/null | sed -n 's|^10\.[^ ]* \[\(.*\)/sdk\]$|\1|p')
    if [ -n "$root" ]; then
      echo "$root" | head -n 1
      return 0
    fi
  done
  return 1
}

install_sdk() {
  echo "No .NET 10 SDK is on PATH: installing one into $tools"
  mkdir -p "$tools"
  if conda=$(command -v micromamba || command -v conda); then
    "$conda" create --yes --quiet --prefix "$from_conda" \
      --override-channels --channel conda-forge 'dotnet-sdk=10'
  else
    curl --fail --silent --show-error --location --output "$tools/dotnet-install.sh" \
      https://dot.net/v1/dotnet-install.sh &&
      bash "$tools/dotnet-install.sh" --channel 10.0 --install-dir "$from_microsoft" --no-path
  fi
}

if ! DOTNET_ROOT=$(find_root) && ! { install_sdk >&2 && DOTNET_ROOT=$(find_root); }; then
  echo "Could not install the .NET 10 SDK. Install it yourself, and put dotnet on PATH." >&2
  exit 1
fi
export DOTNET_ROOT PATH="$DOTNET_ROOT:$PATH"

if [ "$*" = --root ]; then
  echo "$DOTNET_ROOT"
else
  exec "$DOTNET_ROOT/dotnet" "$@"
fi
