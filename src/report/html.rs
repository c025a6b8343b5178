//! One self-contained page. All text is escaped, and the page's own policy forbids scripts.

use super::{Cell, Grid};
use base64::prelude::*;
use html_escape::{encode_double_quoted_attribute, encode_text};

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #2d2d32; background: white; max-width: 70rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ddd }
img { max-width: 100% }
.wide { overflow-x: auto }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; overflow-wrap: normal }
th, td { padding: .3rem .6rem; border-bottom: 1px solid #e4e4ea; text-align: left; vertical-align: top }
.number { text-align: right }
pre { background: #f3f3f7; padding: 1rem; white-space: pre-wrap }
</style>
"#;

pub struct Page(String);

impl Page {
    pub fn new(title: &str) -> Self {
        let mut page = Self(HEAD.into());
        page.element("title", title).element("h1", title);
        page
    }

    pub fn element(&mut self, tag: &str, text: &str) -> &mut Self {
        self.0 += &format!("<{tag}>{}</{tag}>\n", encode_text(text));
        self
    }

    pub fn list(&mut self, lines: &[String]) -> &mut Self {
        self.0 += "<ul>";
        lines.iter().fold(&mut *self, |page, line| page.element("li", line)).0 += "</ul>\n";
        self
    }

    pub fn table(&mut self, grid: &Grid) -> &mut Self {
        let is_text = |column: usize| grid.rows.iter().any(|row| matches!(row[column], Cell::Text(_)));
        let line = |tag: &str, texts: Vec<String>| {
            let cell = |(column, text): (usize, &String)| {
                format!("<{tag}{}>{}</{tag}>", if is_text(column) { "" } else { " class=number" }, encode_text(text))
            };
            format!("<tr>{}</tr>\n", texts.iter().enumerate().map(cell).collect::<String>())
        };
        let header = line("th", grid.columns.iter().map(|column| column.replace('_', " ")).collect());
        let body: String = grid.rows.iter().map(|row| line("td", row.iter().map(Cell::shown).collect())).collect();
        self.0 += &format!("<div class=wide><table>{header}{body}</table></div>\n");
        self
    }

    pub fn picture(&mut self, description: &str, png: &[u8]) -> &mut Self {
        let description = encode_double_quoted_attribute(description);
        self.0 += &format!(
            "<p><img alt=\"{description}\" src=\"data:image/png;base64,{}\"></p>\n",
            BASE64_STANDARD.encode(png)
        );
        self
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0.into_bytes()
    }
}
