//! A picture as a file of its own.

use super::run::RUN;
use crate::{
    io::output::{inputs, ownership::is_plain_file, seal, write_file},
    report::{Chart, Figure},
};
use anyhow::{Result, ensure};
use std::path::Path;

/// [`write_figure`], with the charts' own titles and the usual size.
pub fn write_picture(path: &Path, charts: &[Chart], force: bool) -> Result<()> {
    write_figure(path, &Figure::new(charts), force)
}

/// Draws a file: SVG if its name ends in `.svg`, and otherwise PNG.
/// With `force`, a picture that tchrec drew is replaced, but never another file.
pub fn write_figure(path: &Path, figure: &Figure, force: bool) -> Result<()> {
    let is_svg = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("svg"));
    let path = &inputs::resolve(path)?;
    let is_drawn_by_us = || {
        let is_a_runs_picture = path.extension().is_some_and(|ending| ending == "png") && RUN.ensure_owns(path).is_ok();
        is_plain_file(path) && seal::is_sealed(path) || is_a_runs_picture
    };
    ensure!(
        path.symlink_metadata().is_err() || is_drawn_by_us(),
        "{} is not a picture as tchrec drew it: move it, or choose another --out",
        path.display()
    );
    write_file(path, &if is_svg { figure.svg()? } else { figure.png()? }, force)
}
