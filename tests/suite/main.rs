//! One binary for every integration test, because linking libtorch and polars is slow.

mod ambiguity;
mod commands;
mod contract;
mod damage;
mod dated_ratings;
mod defaults;
mod events;
mod excerpts;
mod experiments;
mod fetch;
mod figures;
mod files;
mod forms;
#[cfg(target_os = "linux")]
mod gpu;
mod layers;
mod library;
mod lists;
mod matching;
mod networks;
mod new_items;
mod ownership;
mod pictures;
mod properties;
mod recency;
mod reports;
#[cfg(target_os = "linux")]
#[cfg(feature = "serve")]
mod serve;
mod setup;
mod sharing;
#[cfg(target_os = "linux")]
mod stand_in;
mod stored;
mod studies;
mod support;
mod threads;
