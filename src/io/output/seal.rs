//! A checksum inside a PNG, by which a picture proves that tchrec drew it and nobody has changed it.

use std::{fs, path::Path};

/// The chunk that ends every PNG.
const END: &[u8] = b"\0\0\0\0IEND\xae\x42\x60\x82";

/// A text chunk with the checksum of all that is before it, and then the end.
fn ending_for(start: &[u8]) -> Vec<u8> {
    let chunk = format!("tEXttchrec\0{:08x}", crc32c::crc32c(start));
    let length = (chunk.len() - "tEXt".len()) as u32;
    let mut crc = flate2::Crc::new();
    crc.update(chunk.as_bytes());
    [&length.to_be_bytes(), chunk.as_bytes(), &crc.sum().to_be_bytes(), END].concat()
}

pub fn sealed(png: &[u8]) -> Vec<u8> {
    let start = png.strip_suffix(END).unwrap_or(png);
    [start, &ending_for(start)].concat()
}

pub fn is_sealed(path: &Path) -> bool {
    let is_picture = path.extension().is_some_and(|ending| ending == "png");
    is_picture
        && fs::read(path).is_ok_and(|bytes| {
            let (start, ending) = bytes.split_at(bytes.len().saturating_sub(ending_for(&[]).len()));
            ending == ending_for(start)
        })
}
