#!/bin/sh
# Runs `dotnet` with the given arguments. It needs the .NET 10 SDK, and the .NET 8 SDK for the older
# targets' reference assemblies. Those that `dotnet` on PATH lacks are installed into .tools/.
#
#   --root [8]   prints the folder for DOTNET_ROOT, of .NET 10 or of .NET 8
#   --mono       prints the path of Mono, which is likewise installed on first use
set -eu

tools=$(cd "$(dirname "$0")/.." && pwd)/.tools

export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1 MSBUILDDISABLENODEREUSE=1

# Takes a folder's name and packages.
from_conda() {
  conda=$(command -v micromamba || command -v conda) || return 1
  prefix=$tools/$1
  shift
  "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
}

from_microsoft() {
  curl --fail --silent --show-error --location --output "$tools/dotnet-install.sh" \
    https://dot.net/v1/dotnet-install.sh &&
    bash "$tools/dotnet-install.sh" --channel "$1.0" --install-dir "$tools/dotnet$1" --no-path
}

# Prints the folder of the first installation that has that version's SDK, with ASP.NET Core.
find_sdk() {
  for candidate in dotnet "$tools/dotnet$1-conda/lib/dotnet/dotnet" "$tools/dotnet$1/dotnet"; do
    root=$("$candidate" --list-sdks 2>/dev/null | sed -n "s|^$1\.[^ ]* \[\(.*\)/sdk\]\$|\1|p" | head -n 1)
    if [ -n "$root" ] && [ -d "$root/shared/Microsoft.AspNetCore.App" ]; then
      echo "$root"
      return 0
    fi
  done
  return 1
}

sdk() {
  find_sdk "$1" && return
  echo "No .NET $1 SDK is on PATH: installing one into $tools" >&2
  mkdir -p "$tools"
  { from_conda "dotnet$1-conda" "dotnet=$1" || from_microsoft "$1"; } >&2 && find_sdk "$1" && return
  echo "Could not install the .NET $1 SDK. Install it yourself, and put dotnet on PATH." >&2
  return 1
}

find_mono() {
  command -v mono || command -v "$tools/mono-conda/bin/mono"
}

case ${1-} in
--root) sdk "${2-10}" ;;
--mono)
  find_mono || { from_conda mono-conda 'mono=6.12' >&2 && find_mono; } || {
    echo "Could not install Mono. Install it yourself, and put mono on PATH." >&2
    exit 1
  }
  ;;
*)
  DOTNET_ROOT=$(sdk 10)
  HEADRACE_DOTNET8_ROOT=$(sdk 8)
  export DOTNET_ROOT HEADRACE_DOTNET8_ROOT PATH="$DOTNET_ROOT:$PATH"
  exec "$DOTNET_ROOT/dotnet" "$@"
  ;;
esac
