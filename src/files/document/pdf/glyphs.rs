//! Joins a page's glyphs into lines of text. It reads spaces and line ends from their positions.

use hayro_interpret::kurbo::{Point, Vec2};

use crate::text::value::to_super_or_subscript;

/// One character or ligature on a page. Positions are in points from the page's top left corner.
pub struct Glyph {
    pub text: String,
    /// The ends of its baseline.
    pub start: Point,
    pub end: Point,
    /// Points along the line, and is as long as the font's size.
    pub em: Vec2,
}

impl Glyph {
    pub fn centre(&self) -> Point {
        self.start.midpoint(self.end) + Vec2::new(self.em.y, -self.em.x) * 0.3
    }

    /// Bold is often faked by drawing a text twice.
    pub fn repeats(&self, earlier: &Self) -> bool {
        (self.start - earlier.start).hypot2() < 0.005 * self.em.hypot2() && self.text == earlier.text
    }

    /// A note's number after a figure must not read as one more digit.
    fn is_superscript_of(&self, base: &Self) -> bool {
        let rise = (self.start - base.end).cross(base.em) / base.em.hypot2();
        self.em.hypot() < 0.8 * base.em.hypot() && rise > 0.2
    }
}

/// Takes the glyphs in the order in which they are drawn.
pub fn to_text<'a>(glyphs: impl IntoIterator<Item = &'a Glyph>) -> String {
    let mut text = String::new();
    let mut previous: Option<&Glyph> = None;
    // The latest glyph on the line that is not a superscript.
    let mut on_baseline: Option<&Glyph> = None;
    for glyph in glyphs {
        if let Some(last) = previous.replace(glyph) {
            // A step across the line of text starts a new line, and a gap along it is a space.
            let em = if last.em.hypot() > glyph.em.hypot() { last.em } else { glyph.em };
            let step = (glyph.start - last.end) / em.hypot2();
            if step.cross(em).abs() > 0.6 {
                text.push('\n');
                on_baseline = None;
            } else if step.dot(em).abs() > 0.2 {
                text.push(' ');
            }
        }
        if on_baseline.is_some_and(|base| glyph.is_superscript_of(base)) {
            text += &to_super_or_subscript(&glyph.text, true);
        } else {
            text += &glyph.text;
            on_baseline = Some(glyph);
        }
    }
    text
}
