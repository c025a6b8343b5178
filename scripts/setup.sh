#!/usr/bin/env bash
# Finds or fetches libtorch, and writes this checkout's .cargo/config.toml so that plain cargo finds it.
set -euo pipefail
cd "$(dirname "$0")/.."

version=2.11.0
python=${PYTHON:-python3}
config=.cargo/config.toml
wrapper=.cargo/rustc-wrapper
marker="# Written by scripts/setup.sh. Delete this line to keep your own edits."

fail() { echo "error: $*" >&2; exit 1; }

version_of() {
    { cat "$1/include/torch/headeronly/version.h" "$1/include/torch/csrc/api/include/torch/version.h" 2>/dev/null || true; } |
        awk '/^#define TORCH_VERSION_(MAJOR|MINOR) / && n++ < 2 { printf "%s%s", dot, $3; dot = "." }'
}

is_right() { [ "$(version_of "$1")" = "${version%.*}" ]; }

has_gpu() { nvidia-smi -L 2>/dev/null | grep -q '^GPU'; }

installed_pytorch() {
    "$python" -c 'import importlib.util as u; print(u.find_spec("torch").submodule_search_locations[0])' 2>/dev/null || true
}

download() {
    local flavour=cpu packages=(--no-deps "torch==$version")
    if has_gpu; then
        flavour=cuda packages=("torch==$version")
    elif [ "$(uname -s)" = Linux ]; then
        # Linux wheels link these two small libraries even when they run on the CPU.
        packages+=(nvidia-cuda-runtime==13.0.96 nvidia-cuda-cupti==13.0.85)
    fi
    local folder=${XDG_DATA_HOME:-$HOME/.local/share}/tchrec/libtorch-$version-$flavour
    if ! is_right "$folder/torch"; then
        echo "Fetching libtorch $version ($flavour) into $folder" >&2
        rm -rf "$folder.partial"
        "$python" -m pip install --quiet --no-compile --target "$folder.partial" "${packages[@]}" >&2 ||
            fail "pip could not fetch torch $version (it needs Python 3.10 or later). See libtorch-setup.md."
        rm -rf "$folder"
        mv "$folder.partial" "$folder"
    fi
    echo "$folder/torch"
}

# The choice of an earlier run stands, because changing it recompiles tch.
earlier_choice() { sed -n 's/^LIBTORCH = "\(.*\)"$/\1/p' "$config" 2>/dev/null || true; }

if [ -n "${LIBTORCH:-}" ]; then
    found=$(version_of "$LIBTORCH")
    is_right "$LIBTORCH" ||
        fail "tchrec needs libtorch $version, but LIBTORCH=$LIBTORCH holds ${found:-no libtorch}. Unset it and make fetches the right one."
    libtorch=$(cd "$LIBTORCH" && pwd)
elif libtorch=$(earlier_choice) && is_right "$libtorch"; then
    :
elif libtorch=$(installed_pytorch) && is_right "$libtorch"; then
    echo "Using the PyTorch in $libtorch" >&2
else
    [ -z "$libtorch" ] || echo "The installed PyTorch is $(version_of "$libtorch"), not $version; leaving it alone." >&2
    libtorch=$(download)
fi

# Checkouts share a build folder, so that the dependencies compile once. But cargo would name this crate's own
# products alike in all of them, and judge them by age alone. A wrapper's path is part of those names.
# clippy replaces the wrapper with its own, so build.rs also watches a variable that holds the checkout's path.
if [ ! -e "$config" ] || grep -qF "$marker" "$config"; then
    mkdir -p .cargo
    if [ ! -x "$wrapper" ]; then
        printf '#!/bin/sh\nexec "$@"\n' >"$wrapper"
        chmod +x "$wrapper"
    fi
    cat >"$config" <<END
$marker
[env]
LIBTORCH = "$libtorch"
TCHREC_CHECKOUT = { value = ".", relative = true }

[build]
build-dir = "${XDG_CACHE_HOME:-$HOME/.cache}/tchrec/target"
rustc-workspace-wrapper = "$wrapper"
END
fi
echo "$libtorch"
