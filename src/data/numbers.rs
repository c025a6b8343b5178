//! A short cut for large files of plain numbers, which is what the big public data sets are.
//!
//! polars must read ids as text, or `007` would become 7, and that takes four times as long. Here a whole
//! number is accepted only if it prints back as it was written; anything else leaves the block to polars.

use polars::prelude::*;
use rayon::prelude::*;

const PIECE_BYTES: usize = 1 << 18;
const POWERS: [f32; 8] = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];

#[derive(Clone, Copy)]
pub struct Shape<'a> {
    pub separator: &'a [u8],
    pub width: usize,
    /// The one column that may hold fractions.
    pub decimal: Option<usize>,
}

/// Each column of whole lines, or `None` if any field is not a plain number.
pub fn read(block: &[u8], shape: Shape) -> Option<Vec<Column>> {
    let (mut pieces, mut rest) = (Vec::new(), block);
    while !rest.is_empty() {
        let from = PIECE_BYTES.min(rest.len() - 1);
        pieces.push(rest.split_off(..=from + memchr::memchr(b'\n', &rest[from..])?)?);
    }
    let pieces: Vec<Vec<Series>> =
        pieces.into_par_iter().map(|piece| read_piece(piece, shape)).collect::<Option<_>>()?;
    let join = |mut all: Vec<Series>, piece: Vec<Series>| {
        all.iter_mut().zip(piece).try_for_each(|(all, part)| all.append_owned(part).map(drop)).ok().map(|()| all)
    };
    let mut pieces = pieces.into_iter();
    let first = pieces.next()?;
    Some(pieces.try_fold(first, join)?.into_iter().map(Column::from).collect())
}

/// Appends the digits at the start of `text` to `value`, and returns how many there were.
#[inline(always)]
fn digits(text: &mut &[u8], value: &mut i64) -> usize {
    let before = text.len();
    while let [digit @ b'0'..=b'9', rest @ ..] = text {
        (*value, *text) = (value.wrapping_mul(10).wrapping_add(i64::from(digit - b'0')), rest);
    }
    before - text.len()
}

#[inline(always)]
fn pass(text: &mut &[u8], expected: u8) -> bool {
    let is_there = text.first() == Some(&expected);
    *text = &text[usize::from(is_there)..];
    is_there
}

fn read_piece(mut text: &[u8], shape: Shape) -> Option<Vec<Series>> {
    let lines = memchr::memchr_iter(b'\n', text).count();
    // A row takes at least two bytes a field, which bounds the memory.
    let mut wholes = (lines * shape.width <= text.len()).then(|| vec![0; lines * shape.width])?;
    let mut decimals = vec![0.0; lines];
    for (line, decimal) in decimals.iter_mut().enumerate() {
        for column in 0..shape.width {
            let (is_negative, mut value) = (pass(&mut text, b'-'), 0);
            let (first, count) = (*text.first()?, digits(&mut text, &mut value));
            let is_plain = if shape.decimal == Some(column) {
                let places = if pass(&mut text, b'.') { digits(&mut text, &mut value) } else { 0 };
                // Up to seven digits are exact in a float, so the quotient is rounded as a parser would round it.
                *decimal = (if is_negative { -value.max(0) } else { value }) as f32 / POWERS.get(places)?;
                count > 0 && count + places <= 7
            } else {
                wholes[column * lines + line] = if is_negative { value.wrapping_neg() } else { value };
                (1..=18).contains(&count) && (first != b'0' || (count == 1 && !is_negative))
            };
            let is_ended = if column + 1 < shape.width {
                shape.separator.iter().all(|&byte| pass(&mut text, byte))
            } else {
                pass(&mut text, b'\r');
                pass(&mut text, b'\n')
            };
            (is_plain && is_ended).then_some(())?;
        }
    }
    let series = |(column, wholes): (usize, &[i64])| match shape.decimal == Some(column) {
        true => Float32Chunked::from_vec(PlSmallStr::EMPTY, std::mem::take(&mut decimals)).into_series(),
        false => Int64Chunked::from_vec(PlSmallStr::EMPTY, wholes.to_vec()).into_series(),
    };
    Some(wholes.chunks(lines).enumerate().map(series).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_numbers_that_print_back_are_taken() {
        let shape = Shape { separator: b"::", width: 2, decimal: Some(1) };
        let columns = read(b"9007199254740993::4.1\r\n0::-1\n-7::0.3\n", shape).unwrap();
        assert_eq!(columns[0].i64().unwrap().to_vec(), [Some(9007199254740993), Some(0), Some(-7)]);
        assert_eq!(columns[1].f32().unwrap().to_vec(), [Some(4.1), Some(-1.0), Some(0.3)]);
        for row in [
            "07::1",
            "-0::1",
            "+7::1",
            "7.0::1",
            " 7::1",
            "::1",
            "7::",
            "7",
            "",
            "7::1::2",
            "7::1e3",
            "7::0.123456789",
            "99999999999999999999::1",
        ] {
            assert!(read(format!("1::1\n{row}\n").as_bytes(), shape).is_none(), "{row}");
        }
    }
}
