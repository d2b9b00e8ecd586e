//! Draws the controls' numbers on a copy of the screenshot. The page itself is never touched.

use anyhow::Result;
use embedded_graphics::mono_font::MonoTextStyleBuilder;
use embedded_graphics::mono_font::ascii::FONT_9X15_BOLD;
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{PrimitiveStyle, Rectangle};
use embedded_graphics::text::{Baseline, Text};

use crate::domain::observation::{Control, Rect};
use crate::files::canvas::Canvas;
use crate::files::image::Image;

/// Dark enough for white digits, and far enough apart to tell neighbours' boxes from each other.
const COLOURS: [Rgb888; 5] = [
    Rgb888::new(200, 20, 30),
    Rgb888::new(10, 70, 200),
    Rgb888::new(0, 115, 50),
    Rgb888::new(130, 30, 150),
    Rgb888::new(160, 80, 0),
];

pub fn draw(screenshot: &Image, controls: &[Control]) -> Result<Image> {
    let mut canvas = Canvas::of(&screenshot.data)?;
    let marks: Vec<_> = controls.iter().map(|control| outline(control.rect)).zip(COLOURS.into_iter().cycle()).collect();
    for (outline, colour) in &marks {
        let Ok(()) = outline.into_styled(PrimitiveStyle::with_stroke(*colour, 1)).draw(&mut canvas);
    }
    // Numbers go on last, so that no box crosses one.
    let mut taken: Vec<_> = marks.iter().map(|(outline, _)| *outline).collect();
    for (index, (outline, colour)) in marks.iter().enumerate() {
        let number = (index + 1).to_string();
        let size = FONT_9X15_BOLD.character_size.component_mul(Size::new(number.len() as u32, 1));
        let tag = place(outline, size, &canvas.bounding_box(), &taken);
        let style =
            MonoTextStyleBuilder::new().font(&FONT_9X15_BOLD).text_color(Rgb888::WHITE).background_color(*colour);
        let Ok(_) = Text::with_baseline(&number, tag.top_left, style.build(), Baseline::Top).draw(&mut canvas);
        taken.push(tag);
    }
    canvas.into_jpeg(screenshot.name.replace("screenshots/", "marked/"))
}

fn outline(rect: Rect) -> Rectangle {
    Rectangle::new(Point::new(rect.x as i32, rect.y as i32), Size::new(rect.width as u32, rect.height as u32))
}

/// A corner for the number: outside its box where that is free, so that it hides no label, but never in another control.
fn place(outline: &Rectangle, size: Size, screen: &Rectangle, taken: &[Rectangle]) -> Rectangle {
    let (width, height) = (size.width as i32, size.height as i32);
    let at = |(x, y)| Rectangle::new(outline.top_left + Point::new(x, y), size);
    let is_free = |tag: &Rectangle| {
        let is_clear =
            |other: &Rectangle| other.intersection(outline) == *outline || other.intersection(tag).is_zero_sized();
        screen.intersection(tag) == *tag && taken.iter().all(is_clear)
    };
    // A number that stands between two boxes could be either's, so the side needs room to spare.
    let has_side = is_free(&at((-width, 0))) && is_free(&at((-width - 8, 0)));
    let outside = [(0, -height), (0, outline.size.height as i32)].map(at);
    if has_side { at((-width, 0)) } else { outside.into_iter().find(is_free).unwrap_or(at((0, 0))) }
}
