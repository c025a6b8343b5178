//! MyAnimeList's XML export.

use super::{Entry, History, Origin, Status};
use crate::io::{options::ReadOptions, signal};
use anyhow::{Context, Result};

pub fn read(text: &str) -> Result<History> {
    let document = roxmltree::Document::parse(text.trim_start()).context("the MyAnimeList export is damaged")?;
    let entry = |anime: roxmltree::Node| {
        let child = |name: &str| anime.children().find(|node| node.has_tag_name(name));
        let field = |name: &str| child(name).and_then(|node| node.text()).unwrap_or("").trim();
        let id = field("series_animedb_id");
        let score =
            signal::rating(field("my_score"), &ReadOptions::default()).with_context(|| format!("anime {id}"))?;
        Ok(Entry {
            id: id.into(),
            title: field("series_title").into(),
            rating: Some(score).filter(|&score| score > 0.0),
            status: Status::of(field("my_status")),
            ..Entry::default()
        })
    };
    let listed = document.root_element().children().filter(|node| node.has_tag_name("anime"));
    let origin = Origin { subject: "anime", is_myanimelist: true, site_scale: Some([1.0, 10.0]), is_file: true };
    Ok(History::of(listed.map(entry).collect::<Result<_>>()?, origin))
}
