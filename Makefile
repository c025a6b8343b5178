.PHONY: demo build test lint install setup

# One profile serves everything, so the dependencies compile once.
FLAGS := --release --locked
TARGET := $(or $(CARGO_TARGET_DIR),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tchrec/target)

demo: setup
	cargo run $(FLAGS) -- reproduce anime --data demo --out runs/demo --force

build: setup
	cargo build $(FLAGS)

test: setup
	cargo test $(FLAGS)

lint: setup
	cargo fmt --check
	cargo clippy $(FLAGS) --all-targets -- -D warnings

install:
	LIBTORCH="$$(scripts/setup.sh)" && export LIBTORCH && cargo install --locked --force --path . --target-dir "$(TARGET)"

setup:
	@scripts/setup.sh >/dev/null
