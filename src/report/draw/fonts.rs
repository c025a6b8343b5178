//! The embedded font, and this machine's fonts for the letters that it lacks.

use ab_glyph::{Font, FontArc, FontRef, FontVec, GlyphId};
use anyhow::{Context, Result};
use fontdb::Database;
use indexmap::IndexSet;
use std::sync::LazyLock;

/// Stands for a letter that no font has. A Latin spelling would give Japanese kanji their Chinese readings.
const BOX: char = '□';

static EMBEDDED: LazyLock<Option<FontArc>> = LazyLock::new(|| FontArc::try_from_slice(dejavu::sans::regular()).ok());

fn has(font: &impl Font, letter: char) -> bool {
    let glyph = font.glyph_id(letter);
    glyph != GlyphId(0) && (letter.is_whitespace() || font.outline(glyph).is_some())
}

/// Hebrew, Arabic and the scripts of South Asia would be garbled if set letter by letter from the left.
/// Their letters stand for sounds, so a bitmap spells them in Latin ones.
fn spelling(letter: char) -> Option<&'static str> {
    let needs_shaping = matches!(letter, '\u{590}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{fb1d}'..='\u{fdff}');
    needs_shaping.then(|| deunicode::deunicode_char(letter)).flatten()
}

/// In ems. It is the same on every machine, so layouts are: a letter from another font counts as a full square.
pub fn width(letter: char) -> f64 {
    let plain = |letter: char| {
        let font = EMBEDDED.as_ref().filter(|font| font.glyph_id(letter) != GlyphId(0))?;
        Some(f64::from(font.h_advance_unscaled(font.glyph_id(letter)) / font.units_per_em()?))
    };
    let spelt = spelling(letter).unwrap_or_default().chars().filter_map(plain).sum();
    plain(letter).unwrap_or(1.0).max(spelt)
}

/// The fonts of one bitmap, in order of preference.
pub struct Fonts {
    fonts: Vec<FontArc>,
    missing: IndexSet<char>,
}

impl Fonts {
    /// This machine's fonts are read only if the embedded one lacks a letter.
    pub fn for_letters(letters: impl Iterator<Item = char>) -> Result<Self> {
        let embedded = EMBEDDED.clone().context("the embedded font is damaged")?;
        let is_lacking = |&letter: &char| spelling(letter).is_none() && embedded.glyph_id(letter) == GlyphId(0);
        let missing = letters.filter(is_lacking).collect();
        let mut fonts = Self { fonts: vec![embedded], missing };
        if !fonts.missing.is_empty() {
            let mut installed = Database::new();
            installed.load_system_fonts();
            while fonts.add_best_of(&installed).is_some() {}
        }
        Ok(fonts)
    }

    /// Adds the face that has the most of the missing letters, if any has one. Plain sans-serif faces win ties.
    fn add_best_of(&mut self, installed: &Database) -> Option<()> {
        let rank = |face: &fontdb::FaceInfo| {
            let count = |font: FontRef| self.missing.iter().filter(|&&letter| has(&font, letter)).count();
            let read = |bytes: &[u8], index| FontRef::try_from_slice_and_index(bytes, index).map_or(0, count);
            let letters = installed.with_face_data(face.id, read).filter(|&letters| letters > 0)?;
            let oddness = (
                face.style != fontdb::Style::Normal,
                face.weight.0.abs_diff(fontdb::Weight::NORMAL.0),
                face.monospaced || face.post_script_name.contains("Serif"),
            );
            Some((self.missing.len() - letters, oddness, face.index, face.post_script_name.clone(), face.id))
        };
        let (.., best) = installed.faces().filter(|_| !self.missing.is_empty()).filter_map(rank).min()?;
        let own = |bytes: &[u8], index| FontVec::try_from_vec_and_index(bytes.to_vec(), index).ok();
        let font = FontArc::new(installed.with_face_data(best, own)??);
        self.missing.retain(|&letter| !has(&font, letter));
        self.fonts.push(font);
        Some(())
    }

    pub fn missing(&self) -> String {
        self.missing.iter().collect()
    }

    /// The glyphs that show a text, each with its font.
    pub fn glyphs(&self, words: &str) -> Vec<(&FontArc, GlyphId)> {
        let embedded = &self.fonts[0];
        let glyph = |letter: char| match embedded.glyph_id(letter) {
            GlyphId(0) => {
                let font = self.fonts.iter().find(|font| has(*font, letter));
                font.map_or((embedded, embedded.glyph_id(BOX)), |font| (font, font.glyph_id(letter)))
            }
            glyph => (embedded, glyph),
        };
        let spelt =
            words.chars().flat_map(|letter| spelling(letter).map_or(vec![letter], |latin| latin.chars().collect()));
        spelt.map(glyph).collect()
    }
}
