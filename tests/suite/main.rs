//! One binary for every integration test, because linking libtorch and polars is slow.

mod commands;
mod contract;
mod damage;
mod fetch;
mod files;
mod lists;
mod ownership;
mod properties;
mod sharing;
mod stored;
mod studies;
mod support;
