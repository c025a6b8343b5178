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

# The highest of the cards' figures, with its point moved right: 8.6 is 86.
ask_cards() {
    { nvidia-smi --query-gpu="$1" --format=csv,noheader 2>/dev/null || true; } |
        awk -v scale="$2" '/^[0-9]/ && $1 * scale > most { most = $1 * scale } END { printf "%d", most + 0.001 }'
}

# Both are 0 without a GPU.
driver=$(ask_cards driver_version 1)
capability=$(ask_cards compute_cap 10)

# From PyTorch's table of its builds. A driver serves every CUDA of one major version.
card_runs() {
    case $1 in
    cu130) ((driver >= 580 && capability >= 75)) ;;
    cu128) ((driver >= 525 && capability >= 75)) ;;
    cu126) ((driver >= 525 && capability >= 50 && capability < 100)) ;;
    *) false ;;
    esac
}

best_build() {
    for build in cu130 cu126 cu128; do
        if card_runs $build; then echo $build && return; fi
    done
    echo cpu
}

# Such as cu126 or cpu, from a wheel's version.py or an archive's build-version.
build_of() {
    case $1 in */libtorch-$version-cpu/torch) echo cpu && return ;; esac
    { cat "$1/version.py" "$1/build-version" 2>/dev/null || true; } |
        sed -n -e "s/^cuda.* = '\([0-9]*\)\.\([0-9]*\)'.*/cu\1\2/p" -e 's/^cuda.* = None.*/cpu/p' -e 's/^[0-9.]*+//p'
}

# Whether another build would use the GPU and this one cannot. One that the table lacks is trusted.
wastes_gpu() {
    local build
    build=$(build_of "$1")
    case $build in cpu | cu126 | cu128 | cu130) [ "$(best_build)" != cpu ] && ! card_runs "$build" ;; *) false ;; esac
}

installed_pytorch() {
    "$python" -c 'import importlib.util as u; print(u.find_spec("torch").submodule_search_locations[0])' 2>/dev/null || true
}

download() {
    local packages=("torch==$version")
    case $1 in
    cu130) ;; # PyPI's own
    cu*) packages+=(--index-url "https://download.pytorch.org/whl/$1") ;;
    cpu)
        packages+=(--no-deps)
        # Linux wheels link these two small libraries even when they run on the CPU.
        [ "$(uname -s)" != Linux ] || packages+=(nvidia-cuda-runtime==13.0.96 nvidia-cuda-cupti==13.0.85)
        ;;
    esac
    local folder=${XDG_DATA_HOME:-$HOME/.local/share}/tchrec/libtorch-$version-${1/cu130/cuda}
    if ! is_right "$folder/torch"; then
        echo "Fetching libtorch $version ($1) into $folder" >&2
        rm -rf "$folder.partial"
        "$python" -m pip install --quiet --no-compile --target "$folder.partial" "${packages[@]}" >&2 || return
        rm -rf "$folder"
        mv "$folder.partial" "$folder" || return
    fi
    echo "$folder/torch"
}

download_best() {
    local build
    build=$(best_build)
    if [ "$build" != cpu ]; then
        download "$build" && return
        echo "The $build build could not be fetched, so tchrec will use the CPU. To try again, delete $config." >&2
    elif ((driver > 0)); then
        echo "libtorch $version needs driver 525 and compute capability 5.0, so tchrec will use the CPU." >&2
    fi
    download cpu || fail "pip could not fetch torch $version (it needs Python 3.10 or later). See libtorch-setup.md."
}

# The choice of an earlier run stands, because changing it recompiles tch, unless it is for another kind of card.
earlier_choice() { sed -n 's/^LIBTORCH = "\(.*\)"$/\1/p' "$config" 2>/dev/null || true; }

if [ -n "${LIBTORCH:-}" ]; then
    found=$(version_of "$LIBTORCH")
    is_right "$LIBTORCH" ||
        fail "tchrec needs libtorch $version, but LIBTORCH=$LIBTORCH holds ${found:-no libtorch}. Unset it and make fetches the right one."
    libtorch=$(cd "$LIBTORCH" && pwd)
    ! wastes_gpu "$libtorch" || echo "LIBTORCH=$LIBTORCH cannot use this GPU, which needs the $(best_build) build." >&2
elif libtorch=$(earlier_choice) && is_right "$libtorch" &&
    { [ "$(build_of "$libtorch")" = cpu ] || ! wastes_gpu "$libtorch"; }; then
    :
elif libtorch=$(installed_pytorch) && is_right "$libtorch" && ! wastes_gpu "$libtorch"; then
    echo "Using the PyTorch in $libtorch" >&2
else
    if is_right "$libtorch"; then
        echo "The installed PyTorch ($(build_of "$libtorch")) cannot use this GPU; leaving it alone." >&2
    elif [ -n "$libtorch" ]; then
        echo "The installed PyTorch is $(version_of "$libtorch"), not $version; leaving it alone." >&2
    fi
    libtorch=$(download_best)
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
