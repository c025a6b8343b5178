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
    let is_manga = document.root_element().children().any(|node| node.has_tag_name("manga"));
    anyhow::ensure!(!is_manga, "it is a list of manga, and only one of anime can be read");
    let listed = document.root_element().children().filter(|node| node.has_tag_name("anime"));
    let origin = Origin {
        subject: "anime",
        is_myanimelist: true,
        numbered_by: None,
        site_scale: Some([1.0, 10.0]),
        is_file: true,
    };
    Ok(History::of(listed.map(entry).collect::<Result<_>>()?, origin))
}
