.PHONY: demo build test lint install setup

# One profile serves everything, so the dependencies compile once.
FLAGS := --release --locked

demo: setup
	cargo run $(FLAGS) -- reproduce anime --data demo --out runs/demo --force

build: setup
	cargo build $(FLAGS)

test: setup
	cargo test $(FLAGS)

lint: setup
	cargo fmt --check
	cargo clippy $(FLAGS) --all-targets -- -D warnings

install: setup
	cargo install --locked --force --path .

setup:
	@scripts/setup.sh >/dev/null
