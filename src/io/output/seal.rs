//! A checksum inside a picture, by which it proves that tchrec drew it and nobody has changed it.

use std::{fs, path::Path};

/// The chunk that ends every PNG.
const END: &[u8] = b"\0\0\0\0IEND\xae\x42\x60\x82";

/// A text chunk with the checksum of all that is before it, and then the end.
fn png_ending(start: &[u8]) -> Vec<u8> {
    let chunk = format!("tEXttchrec\0{:08x}", crc32c::crc32c(start));
    let length = (chunk.len() - "tEXt".len()) as u32;
    let mut crc = flate2::Crc::new();
    crc.update(chunk.as_bytes());
    [&length.to_be_bytes(), chunk.as_bytes(), &crc.sum().to_be_bytes(), END].concat()
}

/// A comment with the checksum of all that is before it.
fn svg_ending(start: &[u8]) -> Vec<u8> {
    format!("<!-- tchrec {:08x} -->\n", crc32c::crc32c(start)).into_bytes()
}

pub fn sealed_png(png: &[u8]) -> Vec<u8> {
    let start = png.strip_suffix(END).unwrap_or(png);
    [start, &png_ending(start)].concat()
}

pub fn sealed_svg(svg: &str) -> Vec<u8> {
    [svg.as_bytes(), &svg_ending(svg.as_bytes())].concat()
}

pub fn is_sealed(path: &Path) -> bool {
    let ending_for = match path.extension().map(|ending| ending.to_ascii_lowercase()) {
        Some(ending) if ending == "png" => png_ending,
        Some(ending) if ending == "svg" => svg_ending,
        _ => return false,
    };
    fs::read(path).is_ok_and(|bytes| {
        let (start, ending) = bytes.split_at(bytes.len().saturating_sub(ending_for(&[]).len()));
        ending == ending_for(start)
    })
}
